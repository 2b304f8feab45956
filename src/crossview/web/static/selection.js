// Moments chosen for an editing program. They stay chosen from one search to the next.

import { post } from "./api.js";
import { button, byId, count, download, element, fill } from "./dom.js";

const FORMATS = { otio: "OpenTimelineIO", edl: "EDL", csv: "CSV" };
const chosen = new Map();

const keyOf = ({ id, start, end }) => `${id} ${start} ${end}`;

export const isChosen = (moment) => chosen.has(keyOf(moment));

export function toggleChosen({ id, start, end }) {
  const moment = { id, start, end };
  if (!chosen.delete(keyOf(moment))) chosen.set(keyOf(moment), moment);
  show();
}

export function chooser(hit) {
  const properties = { type: "checkbox", class: "choose", checked: isChosen(hit), "data-moment": keyOf(hit) };
  return element("input", { ...properties, "aria-label": `Choose ${hit.name} for export`, onchange: () => toggleChosen(hit) });
}

async function save(format) {
  download(await (await post("/timeline", { format, moments: [...chosen.values()] })).blob(), `moments.${format}`);
}

function clear() {
  chosen.clear();
  show();
}

function show() {
  for (const box of document.querySelectorAll(".choose")) box.checked = chosen.has(box.dataset.moment);
  byId("selection").hidden = !chosen.size;
  const exports = Object.entries(FORMATS).map(([format, name]) => button(name, () => save(format)));
  fill(byId("selection"), `Export ${count(chosen.size, "moment")} as`, exports, button("Clear", clear, { class: "quiet" }));
}
