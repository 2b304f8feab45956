// The banner that follows the indexing, and brings new files into view.

import { get } from "./api.js";
import { byId, count } from "./dom.js";
import { refreshLibrary } from "./library.js";
import { canRefreshQuietly, showResults } from "./results.js";
import { onRoute } from "./route.js";

const [banner, showNew] = [byId("activity"), byId("show-new")];
let revision = null;
let timer;
let keptOutShown = null; // the notice of forgotten paths stays until the user goes elsewhere
let keptOutRead = null;

function describe({ folder, done, total, seconds_left }) {
  if (!total) return `Looking through ${folder}…`;
  if (!done && total < 10) return `Indexing ${count(total, "file")} in ${folder}…`;
  if (!done) return `Indexing ${count(total, "file")} in ${folder}. A first run downloads and prepares the model, which takes a few minutes.`;
  const left = seconds_left == null ? "" : `, about ${count(Math.ceil(seconds_left / 60), "minute")} left`;
  return `Indexing ${folder}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}${left}. You can search meanwhile.`;
}

function describeKeptOut({ kept_out, kept_out_count }) {
  if (!kept_out_count) return null;
  const others = kept_out_count > 1 ? ` and ${count(kept_out_count - 1, "other path")}` : "";
  return `Left out, as forgotten: ${kept_out[0]}${others}. To take a path back, name it to “crossview index”.`;
}

function onLibraryChanged() {
  refreshLibrary();
  if (byId("view-search").hidden) return;
  if (canRefreshQuietly() && !byId("viewer").open) showResults();
  else showNew.hidden = false;
}

export async function watchActivity() {
  clearTimeout(timer);
  const now = await get("/activity").catch((error) => ({ error: error.message, waiting: [], revision }));
  if (now.revision !== revision) revision === null ? refreshLibrary() : onLibraryChanged();
  revision = now.revision;

  const { scanning, waiting, error } = now;
  const keptOut = describeKeptOut(now);
  const unread = keptOut === keptOutRead ? null : keptOut;
  const text = scanning ? describe(scanning) : waiting.length ? `Getting ready to index ${waiting[0]}…` : (error ?? unread);
  keptOutShown = text === keptOut ? keptOut : keptOutShown;
  const bar = banner.querySelector("progress");
  byId("activity-text").textContent = text ?? "The library has changed.";
  byId("activity-text").classList.toggle("error", Boolean(error) && text === error);
  bar.hidden = !scanning && !waiting.length;
  if (scanning?.done) bar.value = scanning.done / scanning.total;
  else bar.removeAttribute("value");
  banner.hidden = !text && showNew.hidden;
  clearTimeout(timer);
  timer = setTimeout(watchActivity, document.hidden ? 15_000 : bar.hidden ? 2500 : 1000);
}

function dismiss() {
  showNew.hidden = true;
  watchActivity();
}

showNew.addEventListener("click", () => {
  dismiss();
  showResults();
});
addEventListener("folder-added", watchActivity);
onRoute(() => {
  showNew.hidden = true;
  keptOutRead = keptOutShown;
});
