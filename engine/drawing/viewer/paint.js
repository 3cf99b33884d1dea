// Drawing one panel. Positions are shares of the photograph's width and height, from 0 to 1.

const OVERLAY_SIDE = 450;

function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

function element(tag, className, parent, text) {
  const made = document.createElement(tag);
  made.className = className;
  if (text) made.textContent = text;
  parent?.append(made);
  return made;
}

function formatValue(value, signed) {
  const size = Math.abs(value);
  const digits = size && size < 0.001 ? size.toExponential(1) : String(+size.toPrecision(2));
  return (value < 0 ? "−" : signed && value > 0 ? "+" : "") + digits;
}

// The two samples around a position and the share of the second, as in Heatmap.sample.
function neighbours(position, [start, end], count) {
  const index = Math.min(Math.max(((position - start) / (end - start)) * count - 0.5, 0), count - 1);
  const first = Math.floor(index);
  return [first, Math.min(first + 1, count - 1), index - first];
}

// The map's values at every pair of some positions down and some across, row by row.
function sample(map, downs, acrosses) {
  const { bytes, base, step, extent, shape: [height, width] } = map;
  const count = acrosses.length;
  const widened = new Float32Array(height * count);
  acrosses.forEach((position, x) => {
    const [left, right, share] = neighbours(position, extent, width);
    for (let row = 0; row < height; row++) {
      widened[row * count + x] = base + step * (bytes[row * width + left] * (1 - share) + bytes[row * width + right] * share);
    }
  });
  const values = new Float32Array(downs.length * count);
  downs.forEach((position, y) => {
    const [top, bottom, share] = neighbours(position, extent, height);
    for (let x = 0; x < count; x++) {
      values[y * count + x] = widened[top * count + x] * (1 - share) + widened[bottom * count + x] * share;
    }
  });
  return values;
}

// The colour table with everything weaker than the threshold made clear.
function colourTable(scene, map, settings) {
  const table = fromBase64(scene.palettes[+map.signed]);
  for (let i = 0; i < 255; i++) {
    if ((map.signed ? Math.abs(i - 127) / 127 : i / 254) < settings.threshold) table[4 * i + 3] = 0;
  }
  return table;
}

const rangeOf = (map, settings) => (settings.stretch ? map.own : map.fixed);

function rgbaCanvas(bytes, width) {
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [width, bytes.byteLength / 4 / width];
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(bytes), width), 0, 0);
  return canvas;
}

function colourOverlay(scene, map, settings) {
  const table = new Uint32Array(colourTable(scene, map, settings).buffer);
  const [low, high] = rangeOf(map, settings);
  const centres = Array.from({ length: OVERLAY_SIDE }, (_, i) => (i + 0.5) / OVERLAY_SIDE);
  const values = sample(map, centres, centres);
  const pixels = new Uint32Array(values.length);
  const scale = 254 / (high - low);
  for (let i = 0; i < values.length; i++) {
    const level = (values[i] - low) * scale + 0.5;
    pixels[i] = table[level < 0 ? 0 : level > 254 ? 254 : level | 0];
  }
  return rgbaCanvas(pixels.buffer, OVERLAY_SIDE);
}

function legendStrip(scene, map, settings) {
  return rgbaCanvas(colourTable(scene, map, settings).buffer, 255);
}

function legendLabels(map, settings) {
  const [low, high] = rangeOf(map, settings);
  const [least, most] = map.own;
  return [
    (least < low ? "≤ " : "") + formatValue(low, map.signed),
    map.unit,
    (most > high ? "≥ " : "") + formatValue(high, map.signed),
  ];
}

function strokePaths(context, paths, place, colour, width, closed = true) {
  context.beginPath();
  for (const path of paths) {
    path.forEach((point, i) => context[i ? "lineTo" : "moveTo"](...place(...point)));
    if (closed) context.closePath();
  }
  context.lineJoin = context.lineCap = "round";
  for (const [style, extra] of [["#0008", 2], [colour, 0]]) {
    [context.strokeStyle, context.lineWidth] = [style, width + extra];
    context.stroke();
  }
}

function hatchUnseen(context, [down, across], place) {
  const { width, height } = context.canvas;
  const [[left, top], [right, bottom]] = [place(across[0], down[0]), place(across[1], down[1])];
  context.save();
  context.beginPath();
  context.rect(0, 0, width, height);
  context.rect(left, top, right - left, bottom - top);
  context.clip("evenodd");
  context.fillStyle = "#000a";
  context.fillRect(0, 0, width, height);
  const gap = width / 40;
  const lines = Array.from({ length: (width + height) / gap + 1 }, (_, i) => [[i * gap, 0], [0, i * gap]]);
  strokePaths(context, lines, (x, y) => [x, y], "#fff5", 1, false);
  context.restore();
}

// Scaling well is slow, and every panel shows the same view, so the last one is kept.
function scaledPhoto(photo, width, height, frame) {
  const key = [width, height, ...frame].join();
  if (photo.scaledFor !== key) {
    const canvas = Object.assign(element("canvas", ""), { width, height });
    Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(photo, ...frame);
    [photo.scaled, photo.scaledFor] = [canvas, key];
  }
  return photo.scaled;
}

// Draws the photograph and what lies on it, and returns the mapping from shares to pixels.
function paintPanel(context, scene, panel, photo, settings) {
  const { width, height } = context.canvas;
  const { zoom, x: left, y: top } = settings;
  const place = (x, y) => [(x - left) * zoom * width, (y - top) * zoom * height];
  const frame = [...place(0, 0), zoom * width, zoom * height];
  const unit = Math.max(width / 420, 1);
  const { map } = panel;
  context.drawImage(scaledPhoto(photo, width, height, frame), 0, 0);
  if (map && !map.blank) {
    const key = `${settings.threshold} ${settings.stretch}`;
    if (map.colouredFor !== key) [map.overlay, map.colouredFor] = [colourOverlay(scene, map, settings), key];
    context.globalAlpha = settings.opacity;
    context.drawImage(map.overlay, ...frame);
    context.globalAlpha = 1;
  }
  if (map?.crop.some(([start]) => start > 0)) hatchUnseen(context, map.crop, place);
  if (settings.outline) strokePaths(context, scene.outline, place, "#fff", 1.2 * unit);
  strokePaths(context, scene.region ?? [], place, "#3ee6a8", 1.6 * unit);
  if (scene.watermark) {
    context.font = `${11 * unit}px sans-serif`;
    context.fillStyle = "#000a";
    context.fillRect(0, height - 18 * unit, context.measureText(scene.watermark).width + 10 * unit, 18 * unit);
    context.fillStyle = "#fff";
    context.fillText(scene.watermark, 5 * unit, height - 5 * unit);
  }
  return place;
}

// A panel with its title and legend, 2400 pixels wide: eight inches at 300 dots an inch.
function printFigure(scene, panel, photo, settings) {
  const [width, picture, figure] = [2400, element("canvas", ""), element("canvas", "")];
  [picture.width, picture.height] = [width, width / scene.aspect];
  paintPanel(picture.getContext("2d"), scene, panel, photo, settings);
  [figure.width, figure.height] = [width, picture.height + (panel.map ? 300 : 110) + (panel.flag ? 80 : 0)];
  const context = figure.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, width, figure.height);
  context.drawImage(picture, 0, 110);
  [context.fillStyle, context.font] = ["#111", "56px sans-serif"];
  context.fillText(`${panel.title} ${panel.about ?? ""}`, 20, 74, width - 40);
  if (panel.flag) context.fillText(panel.flag, 20, figure.height - 30, width - 40);
  const base = picture.height + 140;
  if (panel.map?.blank) context.fillText(panel.map.blank, 20, base + 70);
  else if (panel.map) {
    legendLabels(panel.map, settings).forEach((label, i) => {
      context.textAlign = ["left", "center", "right"][i];
      context.fillText(label, 20 + (i * (width - 40)) / 2, base + 120);
    });
    context.drawImage(legendStrip(scene, panel.map, settings), 20, base, width - 40, 50);
  }
  return figure;
}
