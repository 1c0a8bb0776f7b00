// Links the map and the time line, and keeps the animal that is shown in the browser's history.

function point(row, event) {
  const tip = byId("tip");
  if (row < 0 && shown.row < 0) return;
  shown.row = row;
  tip.hidden = row < 0;
  for (const view of Object.values(views)) view.drawGlass();
  if (row < 0) return;
  tip.textContent = describe(row);
  tip.style.borderColor = colourOf(rows.state[row]);
  // Above the pointer, since a finger hides what is below it.
  const frame = byId("explorer").getBoundingClientRect(), above = event.clientY - tip.offsetHeight - 20;
  tip.style.left = `${Math.max(0, Math.min(event.clientX - frame.x + 14, frame.width - tip.offsetWidth))}px`;
  tip.style.top = `${(above > 0 ? above : event.clientY + 24) - frame.y}px`;
}

let repainting;
function followPeriod() {
  clearTimeout(repainting);
  repainting = setTimeout(() => views.map?.draw(), rows.time.length > 20000 ? 150 : 0);
}

// The time line comes first, since the map shows its period.
const views = { timeline: new Timeline(byId("timeline"), point, followPeriod) };
if (data.map) views.map = new TrackMap(byId("map"), data.map, point);

function show(animal) {
  point(-1);
  byId("animal").value = shown.animal = animal;
  for (const view of Object.values(views)) view.fit();
  history.replaceState({ animal }, "");
}

function choose(animal) {
  if (animal !== shown.animal) history.pushState({ animal }, "", `#animal-${animal === EVERYONE ? "all" : animal + 1}`);
  show(animal);
}

function firstShown() {
  const sizes = data.animals.map(({ span: [start, end] }) => end - start), longest = sizes.indexOf(Math.max(...sizes));
  if (!data.map || sizes.length < 2) return longest;
  const reach = (span, axes) => Math.hypot(...axes.map((values) => range(values, span).reduce((low, high) => high - low)));
  // A few animals that are far apart, in space or in time, would be mere specks together.
  const apart = [[rows.X, rows.Y], [rows.time]].some((axes) =>
    reach([0, rows.time.length], axes) > 8 * Math.max(...data.animals.map(({ span }) => reach(span, axes))));
  return apart && sizes.length < 20 ? longest : EVERYONE;
}

function remembered() {
  const named = location.hash.match(/^#animal-(\d+|all)$/)?.[1];
  const animal = history.state?.animal ?? (named === "all" ? EVERYONE : named - 1);
  return animal in data.animals || (animal === EVERYONE && data.animals.length > 1) ? animal : undefined;
}

if (data.animals.length > 1) byId("animal").add(new Option(`All ${plain(data.animals.length)} ${data.whose}s`, EVERYONE));
data.animals.forEach(({ name }, k) => byId("animal").add(new Option(name, k)));
byId("animal").hidden = data.animals.length < 2;
byId("animal").onchange = (event) => choose(Number(event.target.value));
byId("reset").onclick = () => show(shown.animal);
byId("closer").onclick = () => views.timeline.zoom(2);
byId("further").onclick = () => views.timeline.zoom(0.5);
for (const input of document.querySelectorAll("#explorer input[type=checkbox]")) input.onchange = () => views.map.draw();
for (const input of document.querySelectorAll("#explorer input[type=radio]")) input.onchange = () => views.map.setBackground(input.value);
for (const link of document.querySelectorAll("a[data-animal]")) {
  link.onclick = (event) => {
    event.preventDefault();
    choose(Number(link.dataset.animal));
    byId("explorer").scrollIntoView();
  };
}
// A link to a section makes an entry with no animal, which takes the one that is shown.
addEventListener("popstate", () => {
  const animal = remembered() ?? shown.animal;
  if (animal === shown.animal) history.replaceState({ animal }, "");
  else show(animal);
});
addEventListener("pointerdown", (event) => event.target.closest("#map, #timeline") || point(-1));
let laidOutWidth = byId("timeline").clientWidth;
addEventListener("resize", () => {
  const width = byId("timeline").clientWidth;
  if (width && width !== laidOutWidth) {
    views.map?.map.invalidateSize();
    // A page that was opened out of sight has had no room to fit anything into.
    if (laidOutWidth) views.timeline.draw();
    else show(shown.animal);
    laidOutWidth = width;
  }
});
show(remembered() ?? firstShown());
