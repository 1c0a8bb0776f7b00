// The data of the page, and what the reader has chosen to see of them.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ARRAYS = { float64: Float64Array, float32: Float32Array, uint16: Uint16Array, uint8: Uint8Array };

function bytesOf(base64) {
  const letters = atob(base64), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const unpack = (packed) => mapValues(packed, ([type, text]) => new ARRAYS[type](bytesOf(text).buffer));
const plain = (value, digits = 9) => value.toLocaleString("en", { maximumSignificantDigits: digits }).replace("-", "−");
const timeText = (time) => new Date(time + data.start).toISOString().slice(0, 19).replace("T", " ");
const wrapped = (lon) => ((lon % 360) + 540) % 360 - 180;
const colourOf = (state) => data.states[state - 1]?.colour ?? "#aeb4bc";

function range(values, [start, end]) {
  let low = Infinity, high = -Infinity;
  for (let i = start; i < end; i++) {
    if (values[i] < low && values[i] > -Infinity) low = values[i];
    if (values[i] > high) high = values[i];
  }
  return low <= high ? [low, high] : [0, 1];
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step + 0);
}

const EVERYONE = -1;
const rows = unpack(data.rows);

// `period` is the stretch of time on the time line, and `row` the one being read, or -1.
const shown = {
  animal: EVERYONE,
  period: [0, 1],
  row: -1,
  get span() { return data.animals[this.animal]?.span ?? [0, rows.time.length]; },
  holds(points, i) {
    const own = this.animal === EVERYONE || points.animal[i] === this.animal;
    return own && points.time[i] >= this.period[0] && points.time[i] <= this.period[1];
  },
};

function describe(i) {
  const chance = (name) => (rows[name][i] / data.probabilitySteps).toFixed(3);
  const value = Number.isNaN(rows.value[i]) ? "missing" : data.levels?.[rows.value[i]] ?? plain(rows.value[i], 4);
  const [x, y] = data.map ? [rows.x[i] + data.map.origin[0], rows.y[i] + data.map.origin[1]] : [];
  return [
    data.animals[rows.animal[i]].name,
    data.dated ? `${timeText(rows.time[i])} UTC` : `${data.timeLabel} ${plain(rows.time[i] + data.start, 15)}`,
    rows.state[i] && data.states.length > 1 && data.states[rows.state[i] - 1].label
      + `\nProbability ${chance("p")}` + (rows.lower ? ` (95% interval ${chance("lower")} to ${chance("upper")})` : ""),
    `${data.valueLabel}: ${value}` + (rows.valueUpper?.[i] ? ` (${plain(rows.valueLower[i], 2)} to ${plain(rows.valueUpper[i], 2)})` : ""),
    data.map && (data.map.geographic ? `Longitude ${wrapped(x).toFixed(5)}°, latitude ${y.toFixed(5)}°` : `x ${plain(x, 8)}, y ${plain(y, 8)}`),
    rows.major && `95% likely within an ellipse of ${distanceText(2 * rows.major[i])} by ${distanceText(2 * rows.minor[i])}`,
  ].filter(Boolean).join("\n");
}

const distanceText = (length) =>
  (data.map.geographic && length < 1 ? `${plain(1000 * length, 2)} m` : `${plain(length, 2)} ${data.map.unit}`);
