"use strict";
// A canvas with axes that can be zoomed and dragged. It knows nothing of tracks.

const INK = "#22272e", GREY = "#7a828c", RULE = "#eceef1";
const MARGIN = { left: 76, right: 8, top: 8, bottom: 42 };

const plain = (value, digits = 9) =>
  value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step + 0);
}

class Viewport {
  // `x` and `y` each have a `label`, and `ticks(low, high, count)`, which gives [place, text] pairs.
  // `aspect(y)` is the length of a unit of x in units of y. Without it, only x zooms.
  constructor(canvas, { x, y, aspect, paint, point }) {
    Object.assign(this, { canvas, x, y, aspect, paint, pen: canvas.getContext("2d", { willReadFrequently: true }) });
    canvas.tabIndex = -1;
    canvas.style.outline = "none";
    canvas.addEventListener("wheel", (event) => {
      // Scrolling down the page must not get caught in the map.
      if (!event.ctrlKey && document.activeElement !== canvas) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(0.3, Math.abs(event.deltaY) / 40)), event.offsetX, event.offsetY);
    }, { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(event.shiftKey ? 0.5 : 2, event.offsetX, event.offsetY));
    canvas.addEventListener("pointerdown", (event) => {
      this.held = event;
      point(this, event);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons && this.held) {
        this.centreX -= (event.clientX - this.held.clientX) / this.scaleX;
        if (aspect) this.centreY += (event.clientY - this.held.clientY) / this.scaleY;
        this.held = event;
        this.redraw();
      } else point(this, event);
    });
    canvas.addEventListener("pointerleave", () => {
      this.held = null;
      canvas.blur();
      point(this, null);
    });
  }

  get width() { return this.canvas.clientWidth - MARGIN.left - MARGIN.right; }
  get height() { return this.canvas.clientHeight - MARGIN.top - MARGIN.bottom; }

  fit([left, right], [bottom, top]) {
    Object.assign(this, { centreX: (left + right) / 2, centreY: (bottom + top) / 2 });
    this.scaleX = (0.98 * this.width) / (right - left);
    this.scaleY = (0.92 * this.height) / (top - bottom);
    if (this.aspect) {
      this.scaleY = Math.min(this.scaleY, this.scaleX / this.aspect(this.centreY));
      if (this.scaleY === Infinity) this.scaleY = 1e4;
    }
    if (this.scaleX === Infinity) this.scaleX = 1;
    if (this.scaleY === Infinity) this.scaleY = this.height / 2;
    this.magnification = 1;
    this.draw();
  }

  zoom(factor, x = this.middleX, y = this.middleY) {
    if (this.magnification * factor > 1e6 || this.magnification * factor < 0.05) return;
    this.magnification *= factor;
    this.centreX += ((x - this.middleX) / this.scaleX) * (1 - 1 / factor);
    this.scaleX *= factor;
    if (this.aspect) {
      this.centreY -= ((y - this.middleY) / this.scaleY) * (1 - 1 / factor);
      this.scaleY *= factor;
    }
    this.redraw();
  }

  across(x) { return this.middleX + (x - this.centreX) * this.scaleX; }
  down(y) { return this.middleY - (y - this.centreY) * this.scaleY; }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
  }

  draw() {
    const { canvas, pen, width, height } = this;
    Object.assign(this, { middleX: MARGIN.left + width / 2, middleY: MARGIN.top + height / 2, clean: null });
    if (this.aspect) this.scaleX = this.scaleY * this.aspect(this.centreY);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.drawAxes();
    pen.save();
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, width, height);
    pen.clip();
    this.paint(this);
    pen.restore();
  }

  drawAxes() {
    const { pen, width, height } = this, bottom = MARGIN.top + height;
    const [halfX, halfY] = [width / 2 / this.scaleX, height / 2 / this.scaleY];
    const write = (text, x, y, align) => {
      Object.assign(pen, { fillStyle: INK, textAlign: align, textBaseline: "middle", font: "12px Arial, sans-serif" });
      pen.fillText(text, x, y);
    };
    for (const [place, text] of this.x.ticks(this.centreX - halfX, this.centreX + halfX, width / 110)) {
      pen.fillStyle = RULE;
      pen.fillRect(this.across(place), MARGIN.top, 1, height);
      write(text, this.across(place), bottom + 12, "center");
    }
    for (const [place, text] of this.y.ticks(this.centreY - halfY, this.centreY + halfY, Math.max(4, height / 60))) {
      pen.fillStyle = RULE;
      pen.fillRect(MARGIN.left, this.down(place), width, 1);
      write(text, MARGIN.left - 5, this.down(place), "right");
    }
    pen.strokeStyle = "#c5cad1";
    pen.strokeRect(MARGIN.left, MARGIN.top, width, height);
    write(this.x.label, this.middleX, bottom + 30, "center");
    pen.save();
    pen.rotate(-Math.PI / 2);
    write(this.y.label, -this.middleY, 7, "center");
    pen.restore();
  }

  // Circle one place, or none, without painting everything again.
  mark(x, y) {
    const { pen, canvas } = this;
    this.clean ??= pen.getImageData(0, 0, canvas.width, canvas.height);
    pen.putImageData(this.clean, 0, 0);
    Object.assign(pen, { strokeStyle: INK, lineWidth: 2 });
    pen.beginPath();
    if (this.shows(this.across(x), this.down(y))) pen.arc(this.across(x), this.down(y), 6, 0, 2 * Math.PI);
    pen.stroke();
  }

  shows(x, y) {
    const { left, top } = MARGIN;
    return x >= left && x <= 2 * this.middleX - left && y >= top && y <= 2 * this.middleY - top;
  }
}
