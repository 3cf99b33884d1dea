// What the pointer does: pan, or draw a shape in the notation of engine/review/regions.py.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function zoomAround(settings, factor, across = 0.5, down = 0.5) {
  const zoom = clamp(settings.zoom * factor, 1, 16);
  const change = 1 / settings.zoom - 1 / zoom;
  settings.zoom = zoom;
  panTo(settings, settings.x + across * change, settings.y + down * change);
}

function panTo(settings, x, y) {
  settings.x = clamp(x, 0, 1 - 1 / settings.zoom);
  settings.y = clamp(y, 0, 1 - 1 / settings.zoom);
}

// The window whose centre is nearest to a point, within the part of the frame that a model saw.
function windowAt(grid, [start, end], point) {
  const span = end - start;
  const [column, row] = point.map((at) =>
    clamp(Math.round(((at - start) / span - grid.window / 2) / grid.stride), 0, grid.cells - 1));
  const [left, top] = [column, row].map((i) => start + i * grid.stride * span);
  const side = grid.window * span;
  const corners = [[left, top], [left + side, top], [left + side, top + side], [left, top + side]];
  return { row, column, corners };
}

function encodeShape(scene, settings, points) {
  if (scene.tool === "window") {
    const { row, column } = windowAt(scene.grid, [0, 1], points.at(-1));
    return `w${row}.${column}`;
  }
  const numbers = points.flat().map((share) => clamp(Math.round(share * 1000), 0, 999));
  return [scene.tool === "brush" ? `b${Math.round(settings.brush * 1000)}` : "p", ...numbers].join(".");
}

function attachPointer(canvas, viewer) {
  let grabbed = null;
  const onCanvas = (event) => {
    const box = canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  };
  const onPhoto = (event) => {
    const { x, y, zoom } = viewer.settings;
    const [across, down] = onCanvas(event);
    return [clamp(x + across / zoom, 0, 1), clamp(y + down / zoom, 0, 1)];
  };
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    viewer.pointer = onPhoto(event);
    if (viewer.scene.tool && !event.shiftKey) viewer.strokes.push((viewer.drawing = [viewer.pointer]));
    else grabbed = viewer.pointer;
    viewer.repaint();
  };
  canvas.onpointermove = (event) => {
    if (grabbed) {
      const { zoom } = viewer.settings;
      const [across, down] = onCanvas(event);
      panTo(viewer.settings, grabbed[0] - across / zoom, grabbed[1] - down / zoom);
    }
    const [x, y] = (viewer.pointer = onPhoto(event));
    const last = viewer.drawing?.at(-1);
    if (last && Math.hypot(x - last[0], y - last[1]) > 0.012 / viewer.settings.zoom) viewer.drawing.push([x, y]);
    viewer.repaint();
  };
  canvas.onpointerup = () => {
    if (viewer.drawing) viewer.drawing.number = viewer.send(encodeShape(viewer.scene, viewer.settings, viewer.drawing));
    grabbed = viewer.drawing = null;
  };
  canvas.onpointerleave = (event) => {
    if (event.pointerType === "mouse") viewer.pointer = null;
    viewer.repaint();
  };
  canvas.ondblclick = (event) => {
    if (viewer.scene.tool) return;
    zoomAround(viewer.settings, 2, ...onCanvas(event));
    viewer.repaint();
  };
  // A plain wheel keeps scrolling the page. A pinch on a trackpad arrives with ctrlKey set.
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomAround(viewer.settings, Math.exp(-clamp(event.deltaY, -40, 40) / 120), ...onCanvas(event));
    viewer.repaint();
  };
}

function paintPointer(context, viewer, place) {
  const { scene, settings, pointer, strokes } = viewer;
  const thin = Math.max(context.canvas.width / 420, 1);
  const brush = settings.brush * settings.zoom * context.canvas.width;
  if (scene.tool === "region") strokePaths(context, strokes, place, "#3ee6a8", thin, false);
  if (scene.tool === "brush") {
    const dabs = [...strokes, ...(pointer ? [[pointer]] : [])].map((path) => [path[0], ...path]);
    context.globalAlpha = 0.55;
    strokePaths(context, dabs, place, "#ccc", brush, false);
    context.globalAlpha = 1;
  }
  if (!pointer || scene.tool === "brush") return;
  const [x, y] = pointer;
  const reach = 0.02 / settings.zoom;
  const cross = [[[x - reach, y], [x + reach, y]], [[x, y - reach * scene.aspect], [x, y + reach * scene.aspect]]];
  strokePaths(context, cross, place, "#fff", thin, false);
  const seen = scene.tool === "window" ? [0, 1] : scene.windows?.seen;
  const grid = scene.tool === "window" ? scene.grid : scene.windows?.grid;
  if (seen) strokePaths(context, [windowAt(grid, seen, pointer).corners], place, "#fff", thin);
}
