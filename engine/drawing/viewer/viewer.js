// The viewer: panels that share one zoom, pan and crosshair. Nothing here waits for the server.

const LINKED = ["zoom", "x", "y", "opacity", "threshold", "outline", "stretch"];

class Viewer {
  constructor(parent, scene) {
    this.defaults = { zoom: 1, x: 0, y: 0, opacity: scene.opacity, threshold: 0, outline: 0, stretch: 0, brush: 0.08 };
    this.settings = { ...this.defaults };
    this.root = element("div", "viewer", parent);
    this.toolbar = element("div", "toolbar", this.root);
    this.grid = element("div", "panels", this.root);
    this.figures = [];
    this.strokes = [];
    this.resizing = new ResizeObserver(() => this.repaint());
    this.resizing.observe(this.grid);
  }

  async show(scene) {
    this.newest = scene;
    const photo = this.photo?.src === scene.photo ? this.photo : Object.assign(new Image(), { src: scene.photo });
    await photo.decode();
    if (this.newest !== scene) return;
    const isNewCase = this.scene && this.scene.id !== scene.id;
    if (isNewCase && !this.isRestored) Object.assign(this.settings, { zoom: 1, x: 0, y: 0 });
    // A stroke stays on the picture until the server's answer has it.
    const strokes = this.strokes.filter((stroke) => stroke === this.drawing || (!isNewCase && stroke.number > scene.received));
    Object.assign(this, { scene, photo, strokes, isRestored: false });
    const count = scene.panels.length;
    this.grid.style.setProperty("--columns", count <= 4 ? count : count <= 6 ? 3 : 4);
    this.grid.style.setProperty("--aspect", scene.aspect);
    for (const figure of this.figures.splice(count)) figure.root.remove();
    while (this.figures.length < count) this.figures.push(this.addFigure());
    scene.panels.forEach((panel, i) => this.fillFigure(this.figures[i], panel));
    this.fillToolbar();
    this.paint();
    this.root.dataset.case = scene.id;
    this.root.dataset.pending = scene.panels.some((panel) => panel.pending);
  }

  addFigure() {
    const root = element("figure", "", this.grid);
    const caption = element("figcaption", "", root);
    const [title, about] = [element("b", "", caption), element("span", "about", caption)];
    const frame = element("div", "frame", root);
    const canvas = element("canvas", "picture", frame);
    const [notice, value] = [element("span", "notice", frame), element("span", "value", frame)];
    const save = element("button", "save", frame, "Save");
    const [legend, flag, reading] = [element("div", "legend", root), element("div", "flag", root), element("p", "", root)];
    const figure = { root, title, about, canvas, notice, value, legend, flag, reading };
    save.title = "Download at print quality";
    save.onclick = () =>
      printFigure(this.scene, figure.panel, this.photo, this.settings).toBlob((blob) => {
        const href = URL.createObjectURL(blob);
        Object.assign(element("a", ""), { href, download: `${figure.panel.title}.png` }).click();
        URL.revokeObjectURL(href);
      });
    attachPointer(canvas, this);
    return figure;
  }

  fillFigure(figure, panel) {
    const { map } = panel;
    if (map) map.bytes = fromBase64(map.levels);
    const unseen = map?.crop.some(([start]) => start > 0) ? " The model never saw the hatched border." : "";
    figure.panel = panel;
    figure.title.textContent = panel.title;
    figure.about.textContent = panel.about ?? "";
    figure.flag.textContent = panel.flag ?? "";
    figure.reading.textContent = (panel.reading ?? "") + unseen;
    figure.notice.textContent = panel.notice || map?.blank || (panel.pending ? "Refining…" : "");
    figure.canvas.ariaLabel = `${panel.title} ${panel.about ?? ""}`;
    this.fillLegend(figure);
  }

  fillLegend({ legend, panel: { map } }) {
    legend.replaceChildren();
    if (!map || map.blank) return;
    legend.append(legendStrip(this.scene, map, this.settings));
    for (const label of legendLabels(map, this.settings)) element("span", "", legend, label);
  }

  fillToolbar() {
    const { scene, settings, toolbar } = this;
    const mapped = scene.panels.some((panel) => panel.map);
    const layout = [mapped, scene.tool, scene.outline.length > 0].join();
    if (layout === this.layout) return;
    this.layout = layout;
    toolbar.replaceChildren();
    const control = (text, name, attributes) => {
      const input = Object.assign(element("input", "", element("label", "", toolbar, text)), attributes);
      const property = attributes.type === "range" ? "value" : "checked";
      input[property] = settings[name];
      input.oninput = () => {
        settings[name] = +input[property];
        this.figures.forEach((figure) => this.fillLegend(figure));
        this.repaint();
      };
    };
    const slider = (text, name, min, max) => control(text, name, { type: "range", min, max, step: 0.01 });
    if (scene.tool === "brush") slider("Brush", "brush", 0.02, 0.25);
    if (mapped) {
      slider("Opacity", "opacity", 0, 1);
      slider("Threshold", "threshold", 0, 0.95);
      control("Stretch to this image", "stretch", { type: "checkbox" });
    }
    if (scene.outline.length) control("Lesion outline", "outline", { type: "checkbox" });
    const buttons = element("span", "zoom", toolbar);
    for (const [text, name, factor] of [["−", "Zoom out", 1 / 1.5], ["+", "Zoom in", 1.5], ["Fit", "Fit", 0]]) {
      const onclick = () => (zoomAround(settings, factor), this.repaint());
      Object.assign(element("button", "", buttons, text), { ariaLabel: name, onclick });
    }
    this.readout = element("output", "", toolbar);
  }

  repaint() {
    this.frame ||= requestAnimationFrame(() => this.paint());
  }

  paint() {
    const { scene, settings, pointer } = this;
    this.frame = 0;
    if (!scene) return;
    this.grid.classList.toggle("held", Boolean(scene.tool) || settings.zoom > 1);
    const width = Math.round(this.figures[0].canvas.clientWidth * Math.max(devicePixelRatio, this.density ?? 1)) || 1;
    for (const { canvas, panel, value } of this.figures) {
      [canvas.width, canvas.height] = [width, Math.round(width / scene.aspect) || 1];
      const context = canvas.getContext("2d");
      paintPointer(context, this, paintPanel(context, scene, panel, this.photo, settings));
      const { map } = panel;
      const seen = map && pointer?.every((at) => at >= map.seen[0] && at <= map.seen[1]);
      value.textContent = seen ? formatValue(sample(map, [pointer[1]], [pointer[0]])[0], map.signed) : "";
    }
    this.readout.textContent = pointer && scene.windows ? this.describeWindow() : "";
  }

  describeWindow() {
    const { windows } = this.scene;
    const { grid } = windows;
    const { row, column } = windowAt(grid, windows.seen, this.pointer);
    const parts = windows.streams.map(([name, values]) => `${name} ${formatValue(values[row * grid.cells + column], true)}`);
    return `This window, in ${windows.model}'s logits: ${parts.join(" · ")}`;
  }

  readAddress() {
    for (const name of LINKED) this.settings[name] = this.defaults[name];
    const saved = new URLSearchParams(location.search).get("view")?.split("_").map(Number) ?? [];
    if (saved.length === LINKED.length && saved.every(Number.isFinite)) {
      LINKED.forEach((name, i) => (this.settings[name] = saved[i]));
      for (const name of ["opacity", "threshold"]) this.settings[name] = clamp(this.settings[name], 0, 1);
      zoomAround(Object.assign(this.settings, { zoom: clamp(this.settings.zoom, 1, 16) }), 1);
    }
  }

  // Streamlit rewrites the address as it likes, so the view is put back into it on a timer.
  keepInAddress() {
    const page = location.pathname;
    const restore = () => {
      this.readAddress();
      Object.assign(this, { isRestored: true, layout: null });
      if (!this.scene) return;
      this.fillToolbar();
      this.figures.forEach((figure) => this.fillLegend(figure));
      this.repaint();
    };
    this.readAddress();
    addEventListener("popstate", restore);
    const timer = setInterval(() => {
      if (!this.root.isConnected) {
        clearInterval(timer);
        removeEventListener("popstate", restore);
        return this.resizing.disconnect();
      }
      if (location.pathname !== page) return;
      const address = new URL(location);
      if (LINKED.every((name) => this.settings[name] === this.defaults[name])) address.searchParams.delete("view");
      else address.searchParams.set("view", LINKED.map((name) => +this.settings[name].toFixed(4)).join("_"));
      if (address.searchParams.get("view") !== new URLSearchParams(location.search).get("view")) {
        history.replaceState(history.state, "", address);
      }
    }, 200);
  }
}

// Streamlit calls this again whenever the data change.
export default function ({ parentElement, data }) {
  if (!parentElement.viewer) (parentElement.viewer = new Viewer(parentElement, data)).keepInAddress();
  const { viewer } = parentElement;
  // What is on screen decides what a shape is about, even if a newer scene is on its way.
  viewer.send = (shape) => post({ ...viewer.scene.message, shape }).number;
  viewer.show(data);
}
