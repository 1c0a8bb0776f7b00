// Copying, saving and printing.

const PRINT_DENSITY = 300 / 128;

function save(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
}

// The width, height and painter of a live view or of a figure.
function pictureIn(holder) {
  const image = holder.querySelector("img.whole");
  if (!image) return views[holder.dataset.name].snapshot();
  const [width, height] = ["width", "height"].map((side) => Number(image.getAttribute(side)));
  return [width, height, (pen) => pen.drawImage(image, 0, 0, width, height)];
}

const formats = {
  csv: (holder) => new Blob([bytesOf(holder.dataset.csv)], { type: "text/csv" }),
  svg(holder) {
    const image = holder.querySelector("img.whole");
    return new Blob([image ? bytesOf(image.src.split(",")[1]) : svgOf(...pictureIn(holder))], { type: "image/svg+xml" });
  },
  png(holder) {
    const [width, height, paint] = pictureIn(holder);
    return new Promise((done) => canvasOf(width, height, PRINT_DENSITY, paint).toBlob(done));
  },
};

// A spreadsheet would run a cell that starts like a formula, and would take our minus sign for text.
function cellText(cell) {
  const text = cell.textContent.replace(/\s+/g, " ").trim().replace(/^−(?=[\d.,]+$)/, "-");
  return /^["=+\-@＝＋－＠]/.test(text) && !/^-[\d.,]+$/.test(text) ? `'${text}` : text;
}

// As tab-separated text for spreadsheets and as a table for word processors. The event works from a file too.
function copy(holder) {
  const cells = [...holder.querySelectorAll("tr")].map((row) => [...row.cells].map(cellText));
  const html = cells.map((row) => `<tr>${row.map((text) => `<td>${escaped(text)}</td>`).join("")}</tr>`).join("");
  addEventListener("copy", (event) => {
    event.preventDefault();
    event.clipboardData.setData("text/plain", holder.querySelector(".copied")?.innerText ?? cells.map((row) => row.join("\t")).join("\n"));
    if (html) event.clipboardData.setData("text/html", `<table>${html}</table>`);
  }, { once: true });
  return document.execCommand("copy");
}

for (const button of document.querySelectorAll("button[data-action]")) {
  const holder = button.closest("[data-name]"), { action } = button.dataset, words = button.textContent;
  button.onclick = async () => {
    if (action !== "copy") return save(`${holder.dataset.name}.${action}`, await formats[action](holder));
    button.textContent = copy(holder) ? "Copied" : "Not copied";
    setTimeout(() => (button.textContent = words), 1500);
  };
}

// On a phone, the columns of a figure are shown one under the other.
for (const part of document.querySelectorAll(".part img")) part.src = part.closest("figure").querySelector("img.whole").src;

// Paper gets a picture of each view, which keeps its proportions at any width, and every table unfolded.
let folded = [];
addEventListener("beforeprint", () => {
  for (const [name, view] of Object.entries(views)) {
    const [width, height, paint] = view.snapshot();
    if (width) canvasOf(width, height, PRINT_DENSITY, paint, byId(`printed-${name}`));
  }
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => folded.splice(0).forEach((details) => (details.open = false)));
