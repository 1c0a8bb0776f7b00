// The map and the timeline: rows coloured by state, and read by pointing at them.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ARRAYS = { float64: Float64Array, float32: Float32Array, uint16: Uint16Array, uint8: Uint8Array };
const HOUR = 3600e3, DAY = 24 * HOUR;
const TIME_STEPS = [1e3, 1e4, 6e4, 3e5, 9e5, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];

function unpack(packed) {
  return Object.fromEntries(Object.entries(packed).map(([name, [type, text]]) => {
    const letters = atob(text), bytes = new Uint8Array(letters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
    return [name, new ARRAYS[type](bytes.buffer)];
  }));
}

function range(values, [start, end]) {
  let low = Infinity, high = -Infinity;
  for (let i = start; i < end; i++) if (Number.isFinite(values[i])) [low, high] = [Math.min(low, values[i]), Math.max(high, values[i])];
  return low <= high ? [low, high] : [0, 1];
}

const rows = unpack(data.rows), every = [0, rows.time.length];
const layers = Object.fromEntries(Object.entries(data.map?.layers ?? {}).map(([name, layer]) => [name, unpack(layer)]));
const names = new Map(data.animals.map(({ index, name }) => [index, name]));
const rowsOf = (animal) => data.animals.find(({ index }) => index === animal).span;
const colourOf = (state) => data.colours[state - 1] ?? GREY;
const wrapped = (lon) => ((lon % 360) + 540) % 360 - 180;

// On a logarithmic axis, zeros lie on the floor.
const logs = rows.value.map(Math.log10), floor = range(logs, every)[0] - 0.3;
rows.height = data.logValues ? logs.map((value) => Math.max(value, floor)) : rows.value;

function numberAxis(label, origin = 0, name = (value) => value) {
  const ticks = (low, high, count) =>
    multiples(roundStep((high - low) / count), low + origin, high + origin).map((at) => [at - origin, plain(name(at))]);
  return { label, ticks };
}

function timeTicks(low, high, count) {
  const least = (high - low) / count, step = TIME_STEPS.find((size) => size >= least) ?? DAY * roundStep(least / DAY);
  const [from, to] = step >= DAY ? [0, 10] : step >= 6e4 ? [5, 16] : [11, 19];
  return multiples(step, low, high).map((at) => [at, timeText(at).slice(from, to)]);
}

const timeText = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const logTicks = (low, high, count) =>
  multiples(Math.ceil((high - low) / count), low, high).map((power) => [power, plain(10 ** power)]);

// Short paths, since one of many crossing lines is slow to fill. Lines too short or far off to see are skipped.
function strokeSteps(view, xs, ys, [start, end], wanted, style) {
  const { pen } = view, right = 2 * view.middleX, bottom = 2 * view.middleY;
  let count = 0;
  Object.assign(pen, style).beginPath();
  for (let i = start; i < end - 1; i++) {
    if (!wanted(i)) continue;
    const x = view.across(xs[i]), y = view.down(ys[i]), u = view.across(xs[i + 1]), v = view.down(ys[i + 1]);
    const outside = Math.max(x, u) < 0 || Math.min(x, u) > right || Math.max(y, v) < 0 || Math.min(y, v) > bottom;
    if (outside || !(Math.abs(x - u) + Math.abs(y - v) > 0.3)) continue;
    pen.moveTo(x, y);
    pen.lineTo(u, v);
    if (++count % 50 === 0) {
      pen.stroke();
      pen.beginPath();
    }
  }
  pen.stroke();
  pen.globalAlpha = 1;
}

function visibleRows(view, xs, ys, [start, end]) {
  const found = [];
  for (let i = start; i < end; i++) if (view.shows(view.across(xs[i]), view.down(ys[i]))) found.push(i);
  return found;
}

function fillDots(view, xs, ys, shown, colour, radius) {
  const { pen } = view;
  for (const i of shown) {
    const x = view.across(xs[i]), y = view.down(ys[i]);
    pen.fillStyle = colour(i);
    if (shown.length > 20000) pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
    else {
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}

const radiusFor = (shown) => (shown.length > 20000 ? 0.7 : shown.length > 4000 ? 1.1 : shown.length > 500 ? 1.6 : 2.6);

function paintMap(view) {
  const { pen } = view, chosen = Number(byId("animal").value), isWalk = "draws" in layers;
  const isOn = (name) => document.querySelector(`input[name=${name}]`)?.checked;
  const own = (layer, i) => chosen < 0 || !layer.animal || layer.animal[i] === chosen;
  const points = (layer) => visibleRows(view, layer.x, layer.y, [0, layer.x.length]).filter((i) => own(layer, i));
  const { draws, fixes } = layers, shown = visibleRows(view, rows.x, rows.y, view.span);
  if (isOn("draws")) {
    const style = { strokeStyle: GREY, lineWidth: 0.6, globalAlpha: 0.22 };
    strokeSteps(view, draws.x, draws.y, [0, draws.x.length], (i) => !draws.begins[i + 1] && own(draws, i), style);
  }
  if (isOn("fixes")) fillDots(view, fixes.x, fixes.y, points(fixes), () => "#22272e99", 1.5);
  // Slow states come last, or the long steps of fast ones would hide them.
  for (const state of [0, ...data.colours.map((_, k) => data.colours.length - k)]) {
    const lineWidth = isWalk ? 2.2 : shown.length > 4000 ? 0.6 : 1.1;
    strokeSteps(view, rows.x, rows.y, view.span, (i) => rows.step[i] === state, { strokeStyle: state ? colourOf(state) : "#c5cad1", lineWidth, lineCap: "round" });
    const stays = shown.filter((i) => rows.state[i] === state);
    fillDots(view, rows.x, rows.y, stays, () => colourOf(state), isWalk ? 1.1 : radiusFor(shown));
  }
  Object.assign(pen, { fillStyle: INK, textAlign: "center", font: "14px Arial, sans-serif" });
  for (const [name, sign] of [["outliers", "×"], ["receivers", "△"]]) {
    if (isOn(name)) for (const i of points(layers[name])) pen.fillText(sign, view.across(layers[name].x[i]), view.down(layers[name].y[i]));
  }
  if (data.map.kmPerDegree) {
    const perKm = view.scaleY / data.map.kmPerDegree, km = roundStep(50 / perKm), left = MARGIN.left + 14, y = view.height - 6;
    pen.font = "12px Arial, sans-serif";
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(left - 6, y - 19, km * perKm + 12, 26);
    pen.fillStyle = INK;
    pen.fillRect(left, y, km * perKm, 2);
    pen.fillText(km < 1 ? `${plain(km * 1000)} m` : `${plain(km)} km`, left + (km * perKm) / 2, y - 9);
  }
}

function paintTimeline(view) {
  const shown = visibleRows(view, rows.time, rows.height, view.span);
  if (shown.length < 3000) {
    strokeSteps(view, rows.time, rows.height, view.span, (i) => rows.step[i] !== data.noStep, { strokeStyle: "#c5cad1", lineWidth: 0.7 });
  }
  fillDots(view, rows.time, rows.height, shown, (i) => colourOf(rows.state[i]), radiusFor(shown));
}

function describe(i) {
  const chance = (name) => (rows[name][i] / data.probabilitySteps).toFixed(3);
  const interval = rows.lower ? ` (95% interval ${chance("lower")} to ${chance("upper")})` : "";
  const [lon, lat] = data.map?.kmPerDegree ? [rows.x[i] + data.map.origin[0], rows.y[i] + data.map.origin[1]] : [];
  return [
    names.get(rows.animal[i]),
    data.dated ? `${timeText(rows.time[i])} UTC` : `${data.timeLabel} ${plain(rows.time[i])}`,
    rows.state[i] && `State ${rows.state[i]}, probability ${chance("p")}${interval}`,
    `${data.valueLabel}: ${Number.isNaN(rows.value[i]) ? "missing" : data.levels?.[rows.value[i]] ?? plain(rows.value[i], 4)}`,
    lon !== undefined && `Longitude ${wrapped(lon).toFixed(5)}°, latitude ${lat.toFixed(5)}°`,
  ].filter(Boolean).join("\n");
}

function point(view, event) {
  const [start, end] = view.span, tip = byId("tip");
  let nearest = -1, least = 30 ** 2;
  for (let i = start; event && i < end; i++) {
    const distance = (view.across(view.xs[i]) - event.offsetX) ** 2 + (view.down(view.ys[i]) - event.offsetY) ** 2;
    if (distance < least) [nearest, least] = [i, distance];
  }
  tip.hidden = nearest < 0;
  if (nearest >= 0) {
    if (nearest < timeline.span[0] || nearest >= timeline.span[1]) showTimeline(rows.animal[nearest]);
    tip.textContent = describe(nearest);
    tip.style.borderColor = colourOf(rows.state[nearest]);
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 16, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }
  for (const each of views) each.mark(each.xs[nearest], each.ys[nearest]);
}

function makeMap({ labels, origin, kmPerDegree }) {
  const view = new Viewport(byId("map"), {
    x: numberAxis(labels[0], origin[0], kmPerDegree ? wrapped : undefined),
    y: numberAxis(labels[1], origin[1]),
    aspect: (y) => (kmPerDegree ? Math.max(0.01, Math.cos(((y + origin[1]) * Math.PI) / 180)) : 1),
    paint: paintMap,
    point,
  });
  return Object.assign(view, { xs: rows.x, ys: rows.y });
}

const levelTicks = () => data.levels.map((level, code) => [code, level]);
const timeline = new Viewport(byId("timeline"), {
  x: data.dated ? { ticks: timeTicks } : numberAxis(),
  y: { ...numberAxis(data.valueLabel), ...(data.levels ? { ticks: levelTicks } : data.logValues && { ticks: logTicks }) },
  paint: paintTimeline,
  point,
});
Object.assign(timeline, { xs: rows.time, ys: rows.height });
const views = data.map ? [makeMap(data.map), timeline] : [timeline];

const length = ([start, end]) => end - start;
const extent = (span) => Math.hypot(length(range(rows.x, span)), length(range(rows.y, span)));
const spans = data.animals.map(({ span }) => span);
const longest = rows.animal[spans.reduce((a, b) => (length(b) > length(a) ? b : a))[0]];

function show(view, span) {
  view.span = span;
  view.fit(range(view.xs, span), range(view.ys, span));
}

function showTimeline(animal) {
  timeline.x.label = [data.timeLabel, names.get(animal)].filter(Boolean).join(" · ");
  show(timeline, rowsOf(animal));
}

let laidOutWidth;

function reset() {
  // A hidden frame has no room for axes.
  if (timeline.width <= 0) return;
  laidOutWidth = timeline.width;
  const animal = Number(byId("animal").value);
  if (data.map) show(views[0], animal < 0 ? every : rowsOf(animal));
  showTimeline(animal < 0 ? longest : animal);
}

if (data.map && names.size > 1) byId("animal").add(new Option("All animals", -1));
for (const [index, name] of names) byId("animal").add(new Option(name, index));
// Animals that live far apart would be specks on one map.
if (!data.map || extent(every) > 4 * Math.max(...spans.map(extent))) byId("animal").value = longest;
byId("animal").hidden = names.size < 2;
byId("animal").onchange = byId("reset").onclick = reset;
window.onresize = () => timeline.width === laidOutWidth || reset();
byId("in").onclick = () => views[0].zoom(2);
byId("out").onclick = () => views[0].zoom(0.5);
for (const box of document.querySelectorAll("#explorer input")) box.onchange = () => views[0].draw();
for (const link of document.querySelectorAll("a[data-image]")) link.href = link.closest("figure").querySelector("img").src;
reset();
