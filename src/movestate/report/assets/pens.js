// Drawing. The same painters fill a canvas on the screen and the SVG that is saved or printed.

const INK = "#22272e", GREY = "#7a828c", FAINT = "#c5cad1";
const escaped = (text) => String(text).replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);

// The few methods of a canvas context that the painters use.
class SvgPen {
  parts = [];
  globalAlpha = 1;
  beginPath() { this.path = []; }
  moveTo(x, y) { this.path.push(`M${x.toFixed(1)} ${y.toFixed(1)}`); }
  lineTo(x, y) { this.path.push(`L${x.toFixed(1)} ${y.toFixed(1)}`); }
  fill() { this.addPath(`fill="${this.fillStyle}"`); }
  stroke() { this.addPath(`fill="none" stroke="${this.strokeStyle}" stroke-width="${this.lineWidth}"`); }
  addPath(paint) { if (this.path.length) this.parts.push(`<path d="${this.path.join("")}" ${paint} opacity="${this.globalAlpha}"/>`); }
  fillRect(x, y, width, height) {
    const [left, top, across, down] = [x, y, width, height].map((value) => +value.toFixed(1));
    this.parts.push(`<rect x="${left}" y="${top}" width="${across}" height="${down}" fill="${this.fillStyle}" opacity="${this.globalAlpha}"/>`);
  }
  fillText(text, x, y) {
    const anchor = { left: "start", center: "middle", right: "end" }[this.textAlign];
    this.parts.push(`<text x="${x}" y="${y}" text-anchor="${anchor}" fill="${this.fillStyle}" font-size="${parseInt(this.font)}">${escaped(text)}</text>`);
  }
  drawImage(image, x, y, width, height) {
    const copy = canvasOf(image.naturalWidth, image.naturalHeight, 1, (pen) => pen.drawImage(image, 0, 0));
    this.parts.push(`<image href="${copy.toDataURL("image/jpeg")}" x="${x}" y="${y}" width="${width}" height="${height}"/>`);
  }
}

function svgOf(width, height, paint) {
  const pen = new SvgPen();
  paint(pen);
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" `
    + `font-family="Arial, sans-serif" stroke-linecap="round" stroke-linejoin="round">${pen.parts.join("")}</svg>`;
}

function canvasOf(width, height, density, paint, canvas = document.createElement("canvas")) {
  Object.assign(canvas, { width: width * density, height: height * density });
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  paint(Object.assign(pen, { lineCap: "round", lineJoin: "round" }));
  return canvas;
}

const ruler = document.createElement("canvas").getContext("2d");
const fontOf = (size) => `${size}px Arial, sans-serif`;
const widthOf = (text, size = 12) => Object.assign(ruler, { font: fontOf(size) }).measureText(text).width;

// `y` is the middle of the line.
function write(pen, text, x, y, { align = "left", size = 12, colour = INK, backed = false } = {}) {
  const width = backed && widthOf(text, size), left = x - width * { left: 0, center: 0.5, right: 1 }[align];
  if (backed) box(pen, "white", left - 2, y - size / 2 - 2, width + 4, size + 4, 0.75);
  Object.assign(pen, { fillStyle: colour, textAlign: align, font: fontOf(size), globalAlpha: 1 }).fillText(text, x, y + 0.35 * size);
}

function box(pen, fillStyle, x, y, width, height, globalAlpha = 1) {
  Object.assign(pen, { fillStyle, globalAlpha }).fillRect(x, y, width, height);
}

function trace(pen, points) {
  points.forEach(([x, y], k) => (k ? pen.lineTo(x, y) : pen.moveTo(x, y)));
}

function outline(pen, points, strokeStyle, lineWidth) {
  Object.assign(pen, { strokeStyle, lineWidth, globalAlpha: 1 }).beginPath();
  trace(pen, points);
  pen.stroke();
}

// `turn` is anticlockwise from the right.
function ellipse(x, y, major, minor = major, turn = 0) {
  return Array.from({ length: 33 }, (_, k) => {
    const along = major * Math.cos((k * Math.PI) / 16), aside = minor * Math.sin((k * Math.PI) / 16);
    return [x + along * Math.cos(turn) - aside * Math.sin(turn), y - along * Math.sin(turn) - aside * Math.cos(turn)];
  });
}

// A view has a `width` and a `height`, and `across` and `down`, which give the pixels of a point.
// `isNew` is true once for each cell of it, so that the work depends on the pixels and not on the rows.
function cellsOf(view, size) {
  const columns = Math.ceil(view.width / size), taken = new Uint8Array(columns * Math.ceil(view.height / size));
  return (x, y) => {
    if (!(x >= 0 && x < view.width && y >= 0 && y < view.height)) return false;
    const cell = Math.floor(y / size) * columns + Math.floor(x / size);
    return !taken[cell] && (taken[cell] = 1);
  };
}

function rowsInSight(view, xs, ys, [start, end], wanted, spacing = 1) {
  const isNew = cellsOf(view, spacing), found = [];
  for (let i = start; i < end; i++) if (wanted(i) && isNew(view.across(xs[i]), view.down(ys[i]))) found.push(i);
  return found;
}

// Many short paths are far quicker to fill than one that crosses itself.
function strokeEach(pen, style, draw) {
  let count = 0;
  Object.assign(pen, { globalAlpha: 1 }, style).beginPath();
  draw((x, y, u, v) => {
    pen.moveTo(x, y);
    pen.lineTo(u, v);
    if (++count % 64) return;
    pen.stroke();
    pen.beginPath();
  });
  pen.stroke();
}

function dots(pen, view, xs, ys, chosen, strokeStyle, radius, globalAlpha = 1) {
  if (radius < 1) for (const i of chosen) box(pen, strokeStyle, view.across(xs[i]) - radius, view.down(ys[i]) - radius, 2 * radius, 2 * radius, globalAlpha);
  else strokeEach(pen, { strokeStyle, lineWidth: 2 * radius, globalAlpha }, (line) => {
    for (const i of chosen) line(view.across(xs[i]), view.down(ys[i]), view.across(xs[i]) + 0.1, view.down(ys[i]));
  });
}

// Lines from each wanted row to the next. Steps under a pixel long are joined until they show.
function steps(pen, view, xs, ys, [start, end], wanted, style) {
  const isNew = cellsOf(view, 1);
  strokeEach(pen, style, (line) => {
    for (let i = start, from = start; i < end - 1; i++) {
      if (!wanted(i)) { from = i + 1; continue; }
      const x = view.across(xs[from]), y = view.down(ys[from]), u = view.across(xs[i + 1]), v = view.down(ys[i + 1]);
      const length = Math.abs(x - u) + Math.abs(y - v);
      if (length < 1.5 && wanted(i + 1)) continue;
      const outside = Math.max(x, u) < 0 || Math.min(x, u) > view.width || Math.max(y, v) < 0 || Math.min(y, v) > view.height;
      if (!outside && (length > 4 || (length > 0.3 && isNew(u, v)))) line(x, y, u, v);
      from = i + 1;
    }
  });
}

const radiusFor = (count) => (count > 10000 ? 0.7 : count > 3000 ? 1.1 : count > 400 ? 1.6 : 2.6);

// For a saved picture, which has to stand without the page.
function paintKey(pen, left, top, width) {
  let x = left, y = top;
  for (const { label, colour } of data.states.length > 1 ? data.states : []) {
    const room = widthOf(label) + 30;
    if (x > left && x + room > left + width) [x, y] = [left, y + 18];
    box(pen, "white", x, y - 9, room, 18, 0.85);
    box(pen, colour, x + 4, y - 3, 14, 6);
    write(pen, label, x + 22, y);
    x += room;
  }
}
