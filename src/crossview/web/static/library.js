// The folders, and the files that could not be read.

import { get, post } from "./api.js";
import { button, byId, count, element, fill } from "./dom.js";

async function showingErrors(action) {
  try {
    await action();
  } catch (error) {
    byId("library-error").textContent = error.message;
  }
}

export function showLibrary() {
  byId("library-error").textContent = "";
  return refreshLibrary();
}

export function refreshLibrary() {
  return showingErrors(async () => {
    const { photos, videos, roots, failed, failed_count, parts } = await get("/library");
    byId("rerank").hidden = !parts.some((part) => part.endsWith("reranker"));
    fill(byId("folders"), roots.map((root) => element("option", { value: root.path })));
    byId("library-summary").textContent = roots.length
      ? `${count(photos, "photo")} and ${count(videos, "video")}. New files in these folders are picked up by themselves.`
      : "Add a folder of the machine that crossview runs on. Its files stay where they are, and are only read.";
    fill(byId("roots"), roots.map(folderRow));
    const rows = failed.map(({ path, cause }) => element("li", {}, element("div", {}, path, element("div", { class: "error" }, cause))));
    const title = element("h2", {}, `${count(failed_count, "file")} could not be read`);
    fill(byId("failures"), failed_count > 0 && [title, element("ul", { class: "list" }, rows)]);
  });
}

function folderRow({ path, uri, online, why_offline, files, forgotten, forgotten_count }) {
  const state = count(files, "file") + (online ? "" : ` · offline, but still searchable. ${why_offline}`);
  async function forget() {
    if (!confirm(`Forget ${path}?\n\nIts files stay on the disk and your marks are kept, but adding it again means indexing it again.`)) return;
    await post("/forget", { path: uri });
    await refreshLibrary();
  }
  const keptOut = forgotten_count > 0 && element(
    "details",
    { class: "muted" },
    element("summary", {}, `${count(forgotten_count, "forgotten path")} left out`),
    forgotten.map((each) => element("div", {}, each)),
  );
  const description = element("div", {}, path, element("div", { class: "muted" }, state), keptOut);
  return element("li", {}, description, button("Forget", forget, { "aria-label": `Forget ${path}` }));
}

byId("add-folder").addEventListener("submit", (event) => {
  event.preventDefault();
  byId("library-error").textContent = "";
  showingErrors(async () => {
    await post("/folders", { path: event.target.elements.path.value });
    event.target.reset();
    dispatchEvent(new Event("folder-added"));
  });
});
