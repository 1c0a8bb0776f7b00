// The time line: one animal's values coloured by state, or a lane of states for each animal.

const HOUR = 3600e3, DAY = 24 * HOUR;
const TIME_STEPS = [1e3, 1e4, 6e4, 3e5, 9e5, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];
const STRIP = 10;

function timeTicks([low, high], count) {
  const least = (high - low) / count;
  const step = data.dated ? TIME_STEPS.find((size) => size >= least) ?? DAY * roundStep(least / DAY) : roundStep(least);
  const [from, to] = step >= DAY ? [0, 10] : step >= 6e4 ? [5, 16] : [11, 19];
  const text = (at) => (data.dated ? timeText(at - data.start).slice(from, to) : plain(at, 15));
  return multiples(step, low + data.start, high + data.start).map((at) => [at - data.start, text(at)]);
}

function valueTicks([low, high]) {
  if (data.levels) return data.levels.map((level, code) => [code, level]);
  if (data.logValues) return multiples(Math.ceil((high - low) / 4), low, high).map((power) => [power, plain(10 ** power)]);
  return multiples(roundStep((high - low) / 4), low, high).map((at) => [at, plain(at)]);
}

class Timeline {
  constructor(element, onPoint, onPeriod) {
    Object.assign(this, { element, onPeriod, fingers: new Map() });
    [this.canvas, this.glass] = element.querySelectorAll("canvas");
    // On a logarithmic axis, zeros lie on the floor.
    const floor = range(rows.value.map(Math.log10), [0, rows.value.length])[0] - 0.3;
    const height = (values) => (data.logValues ? values?.map((value) => Math.max(Math.log10(value), floor)) : values);
    [this.heights, this.lower, this.upper] = [rows.value, rows.valueLower, rows.valueUpper].map(height);
    element.onpointerdown = (event) => {
      this.fingers.set(event.pointerId, event.offsetX);
      element.setPointerCapture(event.pointerId);
      onPoint(this.nearest(event), event);
    };
    element.onpointermove = (event) => {
      if (!this.fingers.has(event.pointerId)) onPoint(this.nearest(event), event);
      else if (this.drag(event)) onPoint(-1);
    };
    element.onpointerup = element.onpointercancel = (event) => this.fingers.delete(event.pointerId);
    element.onpointerleave = (event) => event.pointerType === "mouse" && onPoint(-1);
    element.ondblclick = (event) => this.zoom(event.shiftKey ? 0.5 : 2, event.offsetX);
    element.addEventListener("wheel", (event) => {
      // Scrolling down the page must not get caught here.
      if (!event.ctrlKey && document.activeElement !== element) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(0.3, Math.abs(event.deltaY) / 40)), event.offsetX);
    }, { passive: false });
  }

  get hasLanes() { return shown.animal === EVERYONE; }

  fit() {
    const [first, last] = range(rows.time, shown.span), margin = 0.005 * (last - first) || 1;
    this.whole = shown.period = [first - margin, last + margin];
    const [low, high] = range(this.heights, shown.span), spare = 0.06 * (high - low) || 0.5;
    this.limits = [low - spare, high + spare];
    const lanes = Math.min(420, Math.max(36, 18 * data.animals.length));
    this.element.style.height = `${64 + (this.hasLanes ? lanes : data.map ? 120 : 190)}px`;
    this.draw();
  }

  // One finger moves the time under it, and two stretch the time between them.
  drag({ pointerId, offsetX }) {
    const before = this.fingers.get(pointerId), other = [...this.fingers].find(([id]) => id !== pointerId)?.[1];
    if (Math.abs(offsetX - before) < 3) return false;
    this.fingers.set(pointerId, offsetX);
    if (other === undefined) this.zoom(1, before, offsetX);
    else if (Math.min(Math.abs(before - other), Math.abs(offsetX - other)) > 10) this.zoom(Math.abs((offsetX - other) / (before - other)), other);
    return true;
  }

  // Magnify, so that the time at the pixel `from` comes to lie at the pixel `to`.
  zoom(factor, from = this.element.clientWidth / 2, to = from) {
    const { left, right } = this.view(), [first, last] = shown.period, [start, end] = this.whole;
    const share = (x) => (x - left) / (right - left);
    const length = Math.min(end - start, Math.max((last - first) / factor, (end - start) / 1e6));
    const begin = Math.max(start, Math.min(end - length, first + share(from) * (last - first) - share(to) * length));
    shown.period = [begin, begin + length];
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.draw());
    this.onPeriod();
  }

  view(top = 22, height = this.element.clientHeight) {
    const width = this.element.clientWidth, [first, last] = shown.period, bottom = height - 42;
    const left = this.hasLanes ? Math.min(110, width / 4) : 56, right = width - 8;
    const [low, high] = this.hasLanes ? [data.animals.length - 0.5, -0.5] : this.limits, floor = bottom - (this.hasLanes ? 0 : STRIP + 2);
    return {
      width, height, left, right, top, bottom, ys: this.hasLanes ? rows.animal : this.heights,
      across: (time) => left + ((time - first) / (last - first)) * (right - left),
      down: (value) => floor - ((value - low) / (high - low)) * (floor - top),
    };
  }

  // A row with no value is found on the strip of states.
  place(view, i) {
    return [view.across(rows.time[i]), Number.isNaN(view.ys[i]) ? view.bottom - STRIP / 2 : view.down(view.ys[i])];
  }

  nearest({ offsetX, offsetY }) {
    const view = this.view(), [start, end] = shown.span, weight = this.hasLanes ? 4 : 0.02;
    let found = -1, least = 24 ** 2;
    for (let i = start; i < end; i++) {
      if (Math.abs(view.across(rows.time[i]) - offsetX) > 24) continue;
      const [x, y] = this.place(view, i), distance = (x - offsetX) ** 2 + weight * (y - offsetY) ** 2;
      if (distance < least && shown.holds(rows, i)) [found, least] = [i, distance];
    }
    return found;
  }

  draw() {
    const view = this.view();
    if (view.right <= view.left) return;
    canvasOf(view.width, view.height, devicePixelRatio, (pen) => this.paint(pen, view), this.canvas);
    this.drawGlass();
  }

  drawGlass() {
    const view = this.view();
    canvasOf(view.width, view.height, devicePixelRatio, (pen) => {
      if (shown.row >= 0) outline(pen, ellipse(...this.place(view, shown.row), 6), INK, 2);
    }, this.glass);
  }

  paint(pen, view) {
    const { width, height, left, right, top, bottom } = view, lane = (bottom - top) / data.animals.length;
    const times = timeTicks(shown.period, (right - left) / 72);
    box(pen, "white", 0, 0, width, height);
    for (const [time] of times) box(pen, "#eceef1", view.across(time), top, 1, bottom - top);
    if (this.hasLanes) data.animals.forEach(({ span }, k) => this.paintStrip(pen, view, span, view.down(k) - 0.38 * lane, 0.76 * lane));
    else this.paintValues(pen, view);
    for (const margin of [[0, 0, left, height], [right, 0, width, height], [0, 0, width, top]]) box(pen, "white", ...margin);
    outline(pen, [[left, top], [left, bottom], [right, bottom]], FAINT, 1);
    for (const [time, text] of times) {
      if (view.across(time) + widthOf(text) / 2 < width) write(pen, text, view.across(time), bottom + 12, { align: "center" });
    }
    const names = data.animals.map(({ name }, k) => [k, name]).filter(([k]) => k % Math.ceil(13 / lane) === 0);
    for (let [value, text] of this.hasLanes ? names : valueTicks(this.limits)) {
      while (this.hasLanes && widthOf(text) > left - 6) text = `${[...text].slice(0, -2).join("")}…`;
      write(pen, text, left - 5, view.down(value), { align: "right" });
    }
    const heading = this.hasLanes ? ["Most probable state"] : [data.valueLabel, data.animals[shown.animal].name];
    write(pen, heading.filter(Boolean).join(" · "), 0, top - 12);
    write(pen, data.timeLabel, (left + right) / 2, bottom + 31, { align: "center" });
  }

  paintValues(pen, view) {
    const { span } = shown, { time } = rows, now = (i) => shown.holds(rows, i);
    const seen = rowsInSight(view, time, this.heights, span, now), down = (value) => view.down(Math.max(value, this.limits[0]));
    if (this.upper) strokeEach(pen, { strokeStyle: "#e1e4e8", lineWidth: 2 * radiusFor(seen.length) }, (line) => {
      for (const i of seen) line(view.across(time[i]), down(this.lower[i]), view.across(time[i]), down(this.upper[i]));
    });
    if (seen.length < 1500) steps(pen, view, time, this.heights, span, (i) => rows.step[i] !== data.noStep, { strokeStyle: FAINT, lineWidth: 0.7 });
    for (let state = 0; state <= data.states.length; state++) {
      dots(pen, view, time, this.heights, seen.filter((i) => rows.state[i] === state), colourOf(state), radiusFor(seen.length));
    }
    this.paintStrip(pen, view, span, view.bottom - STRIP, STRIP);
  }

  // Each column of pixels is divided among the states by their time in it, so that brief bouts are not painted over.
  paintStrip(pen, view, [start, end], top, height) {
    const columns = Math.ceil(view.right), shares = data.states.map(() => new Float32Array(columns)), total = new Float32Array(columns);
    for (let i = start; i < end; i++) {
      const x = view.across(rows.time[i]), next = rows.step[i] === data.noStep ? x + 0.01 : view.across(rows.time[i + 1]);
      const own = shares[(rows.step[i] === data.noStep ? rows.state[i] : rows.step[i]) - 1];
      for (let column = Math.max(0, Math.floor(x)); own && column < Math.min(next, columns); column++) {
        const part = Math.min(next, column + 1) - Math.max(x, column);
        own[column] += part;
        total[column] += part;
      }
    }
    const filled = new Float32Array(columns);
    shares.forEach((own, state) => {
      for (let column = 0, run; column < columns; column += run) {
        const share = own[column] / total[column];
        for (run = 1; share === 1 && own[column + run] / total[column + run] === 1; run++);
        if (share > 0) box(pen, colourOf(state + 1), column, top + filled[column] * height, run, share * height);
        filled[column] += share || 0;
      }
    });
  }

  snapshot() {
    const room = data.states.length > 1 ? 18 * Math.ceil(data.states.reduce((sum, { label }) => sum + widthOf(label) + 30, 0) / (0.8 * this.element.clientWidth)) : 0;
    const view = this.view(22 + room, this.element.clientHeight + room);
    return [view.width, view.height, (pen) => {
      this.paint(pen, view);
      paintKey(pen, 0, 9, view.width);
    }];
  }
}
