// A canvas whose horizontal axis zooms and pans. Subclasses give draw() and describe(x, y).

const CHART_FONT = "11.5px system-ui, 'Liberation Sans', sans-serif";
const DRAG_THRESHOLD = 4;
const LARGEST_MARGIN_SHARE = 0.3;

class Chart {
  // The axis runs over [least, greatest], and at least `narrowest` of it is in view.
  constructor({ least, greatest, narrowest, margin, height, label }) {
    Object.assign(this, { least, narrowest, widestMargin: margin, height });
    this.greatest = Math.max(greatest, least + narrowest);
    [this.from, this.to] = [this.least, this.greatest];
    this.canvas = element("canvas");
    this.canvas.style.height = `${height}px`;
    this.canvas.tabIndex = 0;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", label);
    this.pen = this.canvas.getContext("2d");
    this.listen();
  }

  get margin() {
    return Math.min(this.widestMargin, Math.floor(this.width * LARGEST_MARGIN_SHARE));
  }

  get plotWidth() {
    return Math.max(1, this.width - this.margin);
  }

  xOf(value) {
    return this.margin + ((value - this.from) / (this.to - this.from)) * this.plotWidth;
  }

  valueAt(x) {
    return this.from + ((x - this.margin) / this.plotWidth) * (this.to - this.from);
  }

  show(from, to) {
    const span = clamp(to - from, this.narrowest, this.greatest - this.least);
    this.from = clamp((from + to - span) / 2, this.least, this.greatest - span);
    this.to = this.from + span;
    this.paint();
  }

  showAll() {
    this.show(this.least, this.greatest);
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    const scale = Math.max(factor, this.narrowest / (this.to - this.from));
    this.show(centre - (centre - this.from) * scale, centre + (this.to - centre) * scale);
  }

  pan(pixels) {
    const shift = (pixels / this.plotWidth) * (this.to - this.from);
    this.show(this.from + shift, this.to + shift);
  }

  zoomButtons() {
    return [button("+", () => this.zoom(0.5)), button("−", () => this.zoom(2))];
  }

  listen() {
    const on = (type, handler) => this.canvas.addEventListener(type, handler, { passive: false });
    on("wheel", (event) => this.onWheel(event));
    on("keydown", (event) => this.onKey(event));
    on("pointerdown", (event) => {
      this.drag = { x: event.offsetX, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => this.onPointerMove(event));
    on("pointerup", (event) => {
      if (this.drag && !this.drag.moved) this.select(event.offsetX, event.offsetY);
      this.drag = null;
    });
    on("pointercancel", () => (this.drag = null));
    on("pointerleave", () => showTooltip(null, null));
    new ResizeObserver(() => this.paint()).observe(this.canvas);
  }

  // Over the labels the wheel scrolls the page, as it does when there is nothing to zoom out to.
  onWheel(event) {
    const whole = this.from <= this.least && this.to >= this.greatest;
    if (event.offsetX < this.margin || (whole && event.deltaY > 0)) return;
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX * pixels);
    else this.zoom(Math.exp((event.deltaY * pixels) / 300), this.valueAt(event.offsetX));
    showTooltip(null, null);
  }

  onKey(event) {
    const action = {
      "+": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      ArrowLeft: () => this.pan(-this.plotWidth / 8),
      ArrowRight: () => this.pan(this.plotWidth / 8),
      Home: () => this.showAll(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  onPointerMove(event) {
    const { offsetX: x, offsetY: y } = event;
    if (this.drag && (this.drag.moved || Math.abs(x - this.drag.x) > DRAG_THRESHOLD)) {
      this.pan(this.drag.x - x);
      this.drag = { x, moved: true };
    }
    showTooltip(event, this.drag?.moved ? null : this.describe(x, y));
  }

  paint() {
    this.width = this.canvas.clientWidth;
    if (!this.width) return;
    const style = getComputedStyle(this.canvas);
    this.colours = {};
    for (const name of [...TONES, "ink", "muted", "line", "card", "accent"]) {
      this.colours[name] = style.getPropertyValue(`--${name}`).trim();
    }
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = CHART_FONT;
    this.pen.textBaseline = "middle";
    this.draw();
  }

  // Fills what lies right of the margin.
  box(left, right, top, height, colour, opacity = 1) {
    const [from, to] = [Math.max(left, this.margin), Math.min(right, this.width)];
    if (to <= from) return;
    this.pen.globalAlpha = opacity;
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(from, top, to - from, height);
    this.pen.globalAlpha = 1;
  }

  text(text, x, y, { colour = "muted", align = "left", room = Infinity } = {}) {
    const fits = (candidate) => this.pen.measureText(candidate).width <= room;
    if (!fits(text)) {
      const tooLong = firstWhere(text.length, (length) => !fits(`${text.slice(0, length)}…`));
      if (tooLong < 4) return;
      text = `${text.slice(0, tooLong - 1)}…`;
    }
    this.pen.fillStyle = this.colours[colour] ?? colour;
    this.pen.textAlign = align;
    this.pen.fillText(text, x, y);
  }
}

// About `count` round values within [from, to], and the distance between them.
function roundTicks(from, to, count, smallest = 1) {
  const rough = Math.max((to - from) / count, smallest);
  const power = 10 ** Math.floor(Math.log10(rough));
  const spacing = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(from / spacing);
  const length = Math.floor(to / spacing) - first + 1;
  return { spacing, ticks: Array.from({ length }, (_, index) => (first + index) * spacing) };
}
