// The box and the filters: they write the address, and follow it.

import { address, request } from "./api.js";
import { attempt, button, byId, element, fill, isTyping } from "./dom.js";
import { go, onRoute, route } from "./route.js";

const PAUSE_MS = 400;
const MAX_UPLOAD_BYTES = 50e6;
const [words, filters] = [byId("words"), byId("filters")];
const uploadPreviews = new Map();
let timer;
let composing = false;
let sameThought = false; // searches made while typing on share one step of the history

function change(parameters, options) {
  clearTimeout(timer);
  go({ ...route(), view: null, q: words.value.trim(), ...parameters }, options);
}

function searchAfterPause() {
  clearTimeout(timer);
  if (composing) return;
  timer = setTimeout(() => {
    if (words.value.trim() === (route().q ?? "")) return;
    change({}, { replace: sameThought });
    sameThought = true;
  }, PAUSE_MS);
}

words.addEventListener("input", searchAfterPause);
words.addEventListener("compositionstart", () => {
  composing = true;
  clearTimeout(timer);
});
words.addEventListener("compositionend", () => {
  composing = false;
  searchAfterPause();
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!composing) change({}, { replace: sameThought });
});

filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("change", ({ target }) => {
  const isYearHalfTyped = target.type === "date" && /^0/.test(target.value);
  if (!isYearHalfTyped) change({ [target.name]: target.value });
});

function searchByPicture(file) {
  return attempt(async () => {
    if (file.size > MAX_UPLOAD_BYTES) throw new Error(`That file is larger than ${MAX_UPLOAD_BYTES / 1e6} MB.`);
    const { id } = await (await request("/pictures", { method: "POST", body: file })).json();
    uploadPreviews.set(id, URL.createObjectURL(file));
    change({ like: id, like_time: null, like_end: null, q: null });
  });
}

byId("pick").addEventListener("click", () => byId("picture").click());
byId("picture").addEventListener("change", async ({ target }) => {
  if (target.files[0]) await searchByPicture(target.files[0]);
  target.value = "";
});
addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  if (!files[0] || (types.includes("text/plain") && types.includes("text/html"))) return; // text from an office program
  event.preventDefault();
  searchByPicture(files[0]);
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files[0]) return;
  event.preventDefault();
  searchByPicture(event.dataTransfer.files[0]);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event) || byId("viewer").open) return;
  event.preventDefault();
  words.focus();
  words.select();
});

onRoute((now) => {
  sameThought = false;
  if (words.value.trim() !== (now.q ?? "")) words.value = now.q ?? "";
  for (const field of filters.elements) if (field.value !== (now[field.name] ?? "")) field.value = now[field.name] ?? "";
  byId("like").hidden = !now.like;
  if (!now.like) return;
  const src = uploadPreviews.get(now.like) ?? address(`/api/media/${encodeURIComponent(now.like)}/thumbnail`, { time: now.like_time });
  const preview = element("img", { src, alt: "", onerror: () => preview.replaceWith("Picture") });
  fill(byId("like"), button([preview, "✕"], () => change({ like: null, like_time: null, like_end: null }), { "aria-label": "Stop searching by this picture" }));
});
