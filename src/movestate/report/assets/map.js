// The map. Leaflet moves and zooms a picture of the tracks, which is painted again when it comes to rest.

const LAND = "#f6f4ee", SEA = "#dfeaf2", COAST = "#a9b7c2", KM_PER_DEGREE = 111.2;
const TILES = {
  streets: ["World_Street_Map", "Tiles © Esri and its data providers"],
  satellite: ["World_Imagery", "Imagery © Esri and its data providers"],
};
// The share of the view that is painted beyond each edge, to be there when the map is dragged.
const SPARE = 0.4;

class TrackMap {
  constructor(element, { origin, geographic, layers, land }, onPoint) {
    // Leaflet's own limit would pile up every fix beyond 85° on one line.
    L.Projection.SphericalMercator.MAX_LATITUDE = 89.99;
    const crs = geographic ? L.CRS.EPSG3857 : L.CRS.Simple;
    const map = L.map(element, {
      crs, zoomSnap: 0, minZoom: geographic ? 0 : -40, maxZoom: geographic ? 24 : 40,
      scrollWheelZoom: false, attributionControl: false, fadeAnimation: false,
    }).setView([0, 0], 0);
    const projected = (points) => {
      const [X, Y] = [0, 1].map(() => new Float64Array(points.x.length));
      for (let i = 0; i < X.length; i++) ({ x: X[i], y: Y[i] } = crs.latLngToPoint({ lng: points.x[i] + origin[0], lat: points.y[i] + origin[1] }, 0));
      return Object.assign(points, { X, Y });
    };
    Object.assign(this, { map, element, geographic, origin, tiles: null });
    this.layers = mapValues(layers, (layer) => projected(unpack(layer)));
    this.land = land && projected(unpack(land));
    projected(rows);
    this.canvas = document.createElement("canvas");
    this.picture = L.svgOverlay(this.canvas, map.getBounds()).addTo(map);
    this.glass = L.DomUtil.create("canvas", "glass", element);
    map.on("moveend", () => this.draw()).on("move", () => this.drawGlass());
    map.on("click mousemove", (event) => map.dragging.moving() || onPoint(this.nearest(event.containerPoint), event.originalEvent));
    map.on("movestart", () => onPoint(-1));
    element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && onPoint(-1));
    // Scrolling down the page must not get caught in the map.
    map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());
  }

  extent(span) {
    const [[west, east], [south, north]] = [range(rows.x, span), range(rows.y, span)], [x, y] = this.origin;
    const least = west < east || south < north ? 0 : this.geographic ? 0.005 : 1;
    return L.latLngBounds([south + y - least, west + x - least], [north + y + least, east + x + least]);
  }

  fit() { this.map.fitBounds(this.extent(shown.span), { padding: [36, 44], animate: false }); }

  // Nothing is requested until the reader asks for tiles.
  setBackground(name) {
    this.tiles?.remove();
    this.tiles = null;
    byId("no-tiles").hidden = true;
    if (name in TILES) {
      const [service, attribution] = TILES[name];
      this.tiles = L.tileLayer(`${data.map.tileServer}/ArcGIS/rest/services/${service}/MapServer/tile/{z}/{y}/{x}`, {
        attribution, crossOrigin: true, maxNativeZoom: 18, maxZoom: 24,
      }).on("tileerror", () => (byId("no-tiles").hidden = false)).addTo(this.map);
    }
    this.draw();
  }

  view(spare = 0) {
    const size = this.map.getSize(), scale = 2 ** this.map.getZoom();
    const corner = this.map.getPixelBounds().min.subtract(size.multiplyBy(spare).round());
    const [width, height] = [size.x, size.y].map((side) => side + 2 * Math.round(spare * side));
    const place = (x, y) => this.map.unproject(corner.add([x, y]));
    return { width, height, place, across: (X) => X * scale - corner.x, down: (Y) => Y * scale - corner.y };
  }

  // Mercator keeps shapes, so one figure serves both axes.
  pixelsPerUnit(lat) {
    const scale = 2 ** this.map.getZoom();
    return this.geographic ? (256 * scale) / (360 * KM_PER_DEGREE * Math.cos((lat * Math.PI) / 180)) : scale;
  }

  nearest({ x, y }) {
    const view = this.view(), [start, end] = shown.span;
    let found = -1, least = 24 ** 2;
    for (let i = start; i < end; i++) {
      const distance = (view.across(rows.X[i]) - x) ** 2 + (view.down(rows.Y[i]) - y) ** 2;
      if (distance < least && shown.holds(rows, i)) [found, least] = [i, distance];
    }
    return found;
  }

  draw() {
    const view = this.view(SPARE);
    canvasOf(view.width, view.height, Math.min(devicePixelRatio, 2), (pen) => this.paint(pen, view), this.canvas);
    this.picture.setBounds(L.latLngBounds(view.place(0, 0), view.place(view.width, view.height)));
    this.drawGlass();
  }

  // What stays in place while the map moves.
  drawGlass() {
    const view = this.view(), i = shown.row;
    canvasOf(view.width, view.height, devicePixelRatio, (pen) => {
      this.paintFrame(pen, view);
      if (i < 0) return;
      if (rows.major) outline(pen, this.region(view, i), INK, 1);
      outline(pen, ellipse(view.across(rows.X[i]), view.down(rows.Y[i]), 6), INK, 2);
    }, this.glass);
  }

  region(view, i) {
    const pixels = this.pixelsPerUnit(rows.y[i] + this.origin[1]);
    return ellipse(view.across(rows.X[i]), view.down(rows.Y[i]), rows.major[i] * pixels, rows.minor[i] * pixels, rows.turn[i]);
  }

  paint(pen, view) {
    const { X, Y } = rows, { span } = shown, isWalk = Boolean(rows.major), now = (i) => shown.holds(rows, i);
    const isOn = (name) => document.querySelector(`#explorer input[name=${name}]`)?.checked;
    const inSight = (layer) => rowsInSight(view, layer.X, layer.Y, [0, layer.X.length], (i) => !layer.time || shown.holds(layer, i));
    const { draws, fixes } = this.layers, count = rowsInSight(view, X, Y, span, now).length;
    const mark = (name, sign, look, layer = this.layers[name]) => {
      if (isOn(name)) for (const i of inSight(layer)) write(pen, sign, view.across(layer.X[i]), view.down(layer.Y[i]), { align: "center", ...look });
    };
    if (!this.tiles) this.paintLand(pen, view);
    if (isOn("regions")) {
      Object.assign(pen, { fillStyle: this.tiles ? "white" : GREY, globalAlpha: this.tiles ? 0.4 : 0.17 }).beginPath();
      for (const i of rowsInSight(view, X, Y, span, now, count > 1500 ? 10 : 3)) trace(pen, this.region(view, i));
      pen.fill();
    }
    if (isOn("draws")) {
      const style = { strokeStyle: GREY, lineWidth: 0.6, globalAlpha: 0.35 };
      steps(pen, view, draws.X, draws.Y, [0, draws.X.length], (i) => !draws.begins[i + 1] && shown.holds(draws, i), style);
    }
    steps(pen, view, X, Y, span, (i) => rows.step[i] !== data.noStep && !(rows.step[i] && now(i)), { strokeStyle: FAINT, lineWidth: 0.8 });
    mark("outliers", "×", { size: 12, colour: "#a4504b" });
    if (isOn("fixes")) dots(pen, view, fixes.X, fixes.Y, inSight(fixes), INK, count > 3000 ? 0.8 : 1.4, 0.5);
    // Where the state changed between two moments, the ground was covered in the faster one.
    const stateOfLine = (i) => (data.map.momentary && rows.step[i] !== data.noStep ? Math.max(rows.state[i], rows.step[i]) : rows.step[i]);
    // Slow states come last, or the long steps of fast ones would hide them.
    for (let state = data.states.length; state > 0; state--) {
      const lineWidth = (isWalk ? 2 : 1) * (count > 3000 ? 0.6 : 1.1);
      steps(pen, view, X, Y, span, (i) => stateOfLine(i) === state && now(i), { strokeStyle: colourOf(state), lineWidth });
      const own = rowsInSight(view, X, Y, span, (i) => rows.state[i] === state && now(i));
      dots(pen, view, X, Y, own, colourOf(state), Math.min(radiusFor(count), isWalk ? 1.6 : 3));
    }
    mark("receivers", "△", { size: 14 });
  }

  paintLand(pen, view) {
    const { land } = this;
    box(pen, land ? SEA : "white", 0, 0, view.width, view.height);
    if (!land) return;
    const bounds = L.bounds([-5, -5], [view.width + 5, view.height + 5]);
    Object.assign(pen, { fillStyle: LAND, strokeStyle: COAST, lineWidth: 0.7 }).beginPath();
    for (const turn of [-256, 0, 256]) {
      for (let start = 0, end; start < land.X.length; start = end) {
        const ring = [];
        for (end = start; end === start || land.begins[end] === 0; end++) ring.push(L.point(view.across(land.X[end] + turn), view.down(land.Y[end])));
        const seen = L.bounds(ring).overlaps(bounds) ? L.PolyUtil.clipPolygon(ring, bounds) : [];
        if (seen.length) trace(pen, [...seen, seen[0]].map(({ x, y }) => [x, y]));
      }
    }
    // Outlines come first, so that the land covers the seams at 180°.
    Object.assign(pen, { lineWidth: 1.6 }).stroke();
    pen.fill();
  }

  // The graticule, the scale bar and the credit.
  paintFrame(pen, view) {
    const { width, height } = view, { geographic, map } = this, top = view.place(0, 0), bottom = view.place(width, height);
    const name = (value, signs) => (geographic ? `${plain(Math.abs(value))}°${Math.abs(value) % 180 ? signs[+(value < 0)] : ""}` : plain(value));
    const every = (low, high, count) => {
      const least = (high - low) / count;
      return multiples(geographic && least > 10 ? 30 * Math.ceil(least / 30) : roundStep(least), low, high);
    };
    for (const lng of every(top.lng, bottom.lng, width / 100)) {
      const x = view.across(map.project([0, lng], 0).x);
      box(pen, GREY, x, 0, 0.6, height, 0.35);
      if (x > 30 && x < width - 30) write(pen, name(geographic ? wrapped(lng) : lng, "EW"), x, height - 9, { align: "center", size: 11, backed: true });
    }
    for (const lat of every(bottom.lat, top.lat, height / 70)) {
      const y = view.down(map.project([lat, 0], 0).y);
      box(pen, GREY, 0, y, width, 0.6, 0.35);
      if (y > 10 && y < height - 44) write(pen, name(lat, "NS"), width - 4, y, { align: "right", size: 11, backed: true });
    }
    const pixels = this.pixelsPerUnit(view.place(width / 2, height / 2).lat), length = roundStep(45 / pixels);
    write(pen, distanceText(length), 10, height - 40, { backed: true });
    box(pen, "white", 9, height - 31, length * pixels + 2, 5);
    box(pen, INK, 10, height - 30, length * pixels, 3);
    const credit = this.tiles?.getAttribution() ?? (this.land && "Coast: Natural Earth");
    if (credit) write(pen, credit, width - 4, height - 27, { align: "right", size: 10, colour: "#59626d", backed: true });
  }

  // The width, height and painter of the map as it is now, for saving and printing.
  snapshot() {
    const view = this.view(), frame = this.element.getBoundingClientRect();
    return [view.width, view.height, (pen) => {
      box(pen, "white", 0, 0, view.width, view.height);
      for (const tile of this.element.querySelectorAll("img.leaflet-tile-loaded")) {
        const { x, y, width, height } = tile.getBoundingClientRect();
        pen.drawImage(tile, x - frame.x, y - frame.y, width + 0.5, height + 0.5);
      }
      this.paint(pen, view);
      this.paintFrame(pen, view);
      paintKey(pen, 4, 13, view.width - 60);
      const name = data.animals[shown.animal]?.name;
      if (name) write(pen, name, 10, view.height - 62, { size: 14, backed: true });
    }];
  }
}
