// Groups of files that show the same thing. It only looks: nothing here can delete.

import { get } from "./api.js";
import { byId, clock, count, element, fill } from "./dom.js";
import { createTile } from "./tile.js";
import { openViewer } from "./viewer.js";

const KINDS = { identical: "Identical files", photo: "One photo, resized or saved again", footage: "Videos that share footage" };
const PAGE = 50;
let aborter;

export async function showDuplicates() {
  aborter?.abort();
  aborter = new AbortController();
  fill(byId("duplicates"));
  byId("duplicates-state").textContent = "Comparing your files. With many videos this takes a while.";
  try {
    const groups = await get("/duplicates", {}, aborter.signal);
    byId("duplicates-state").textContent = groups.length ? `${count(groups.length, "group")}, each with its best copy first.` : "There are no duplicates.";
    showFrom(groups, 0);
  } catch (error) {
    if (error.name !== "AbortError") byId("duplicates-state").textContent = error.message;
  }
}

function showFrom(groups, first) {
  const more = element("button", { type: "button", onclick: () => (more.remove(), showFrom(groups, first + PAGE)) }, "Show more");
  byId("duplicates").append(...groups.slice(first, first + PAGE).map(drawGroup), ...(first + PAGE < groups.length ? [more] : []));
}

function drawGroup({ kind, files, overlaps }) {
  const open = (hit) => openViewer({ hits: files, nextOffset: null, loadMore() {} }, hit, { onMark() {}, onClose() {} });
  const size = (hit) => [hit.kind !== "audio" && `${hit.width} × ${hit.height}`, hit.duration && clock(hit.duration)].filter(Boolean).join(", ");
  const paths = files.flatMap((hit) => [hit.path, ...hit.copies].map((path) => element("li", {}, path, " ", element("span", { class: "muted" }, size(hit)))));
  const name = (path) => path.split(/[\\/]/).at(-1);
  const spans = overlaps.map((o) => `${name(o.path)} ${clock(o.start)}–${clock(o.end)} is ${name(o.other_path)} ${clock(o.other_start)}–${clock(o.other_end)}`);
  return element(
    "article",
    {},
    element("h2", {}, KINDS[kind]),
    element("div", { class: "grid" }, files.map((hit) => createTile(hit, false, () => open(hit)))),
    element("ol", {}, paths),
    spans.map((text) => element("p", { class: "muted" }, text)),
  );
}
