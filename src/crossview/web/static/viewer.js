// One hit, large, with what can be done with it.

import { drawAlignment } from "./alignment.js";
import { address, get, post, request } from "./api.js";
import { attempt, button, byId, clock, download, element, fill, isTyping, toast } from "./dom.js";
import { Player } from "./player.js";
import { go, question, route } from "./route.js";
import { isChosen, toggleChosen } from "./selection.js";
import { drawStrip } from "./strip.js";

const MOMENT_S = 4;
const dialog = byId("viewer");
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "long", timeStyle: "short" });
let visit = null; // { list, hits, onMark, onClose }; the arrows keep the order of `hits` when marks reorder the list
let shown = null; // { hit, moment, player }; the moment is the hit itself, or one of its others

export function openViewer(list, hit, { onMark, onClose }) {
  visit = { list, hits: [...list.hits], onMark, onClose };
  dialog.showModal();
  return show(hit);
}

export function closeViewer() {
  visit = null;
  dialog.close();
}

async function show(hit) {
  shown?.player?.stop();
  const mine = (shown = { hit, moment: hit, player: null });
  const place = visit.hits.indexOf(hit);
  byId("viewer-name").textContent = hit.name;
  byId("viewer-previous").disabled = place === 0;
  byId("viewer-next").disabled = place === visit.hits.length - 1 && visit.list.nextOffset === null;
  byId("caption").reset();
  fill(byId("strip"));
  fill(byId("stage"), element("img", { src: hit.thumbnail, alt: hit.name }));
  showActions();
  showFacts(hit);
  if (!hit.online) notice(`This file is offline. It was indexed at ${hit.path}`);
  else if (hit.kind === "photo") showPhoto(mine);

  try {
    const details = await get(`/media/${hit.id}`);
    if (shown !== mine) return;
    showFacts(hit, details);
    if (details.why_offline) notice(`${hit.path} is offline. ${details.why_offline}`);
    if (hit.kind === "photo") return;
    if (hit.online) mine.player = new Player(byId("stage"), hit, details, notice);
    const curve = question() && (hit.kind === "video" ? await get(`/media/${hit.id}/curve`, question()) : []);
    if (shown === mine) drawStrip(byId("strip"), hit, curve, mine.player, pickMoment);
    await showAlignment(mine);
  } catch (error) {
    if (shown === mine) notice(error.message);
  }
}

async function showAlignment(mine) {
  const { hit, moment } = mine;
  const alignment = hit.kind === "video" && route().q && (await get(`/media/${hit.id}/alignment`, { q: route().q, time: moment.time }));
  if (alignment && shown === mine && mine.moment === moment) drawAlignment(byId("strip"), alignment, mine.player);
}

function showPhoto(mine) {
  const onload = () => shown === mine && fill(byId("stage"), full);
  const onerror = () => shown === mine && notice("The full photo cannot be read; this is its thumbnail.");
  const full = element("img", { src: `/api/media/${mine.hit.id}/picture`, alt: mine.hit.name, onload, onerror });
}

function notice(message) {
  byId("stage").querySelector(".notice")?.remove();
  if (message) byId("stage").append(element("p", { class: "notice", role: "status" }, message));
}

function pickMoment(moment) {
  shown.moment = moment;
  shown.player?.seek(moment.start);
  showActions();
  return showAlignment(shown);
}

const span = () => ({ id: shown.hit.id, start: shown.moment.start, end: shown.moment.end });

/** Rebuilding the buttons would drop the keyboard's place among them. */
function keepingFocus(rebuild) {
  const place = [...dialog.querySelectorAll("aside button")].indexOf(document.activeElement);
  rebuild();
  dialog.querySelectorAll("aside button")[place]?.focus();
}

function showActions() {
  const [{ hit, moment }, words] = [shown, route().q];
  const similar = () => go({ like: hit.id });
  const sameMoment = () => {
    const start = Math.max(0, Math.min((shown.player?.time ?? moment.time) - 1, hit.duration - MOMENT_S));
    go({ like: hit.id, like_time: start.toFixed(2), like_end: (start + MOMENT_S).toFixed(2) });
  };
  const choose = () => {
    toggleChosen(span());
    showActions();
  };
  const source = { spoken: "Said", written: "Subtitle", name: "Name" }[moment.found_by];
  byId("viewer-words").textContent = moment.words ? `${source}: “${moment.words}”` : "";
  keepingFocus(() => {
    fill(
      byId("viewer-actions"),
      hit.kind === "photo" && button("More like this", similar),
      hit.kind === "video" && button("More like this moment", sameMoment),
      hit.kind === "video" && button("Choose for export", choose, { "aria-pressed": isChosen(span()) }),
      hit.kind === "video" && hit.online && question() && button("Save clip", saveClip),
      hit.online && element("a", { class: "button", href: `/api/media/${hit.id}/file`, download: hit.name }, "Download"),
    );
    const verdicts = [["✓ Right", true], ["✕ Wrong", false]].map(([label, relevant]) =>
      button(label, () => mark(relevant), { "aria-pressed": moment.marked === relevant }),
    );
    const subject = hit.kind !== "photo" ? `the moment at ${clock(moment.start)}` : "this";
    fill(byId("viewer-marks"), words && [element("p", {}, `Is ${subject} “`, element("bdi", {}, words), "”?"), element("div", { class: "row" }, verdicts)]);
  });
}

function showFacts(hit, details = {}) {
  const facts = {
    Taken: dateAndTime.format(new Date(hit.taken_at)),
    Size: [hit.kind !== "audio" && `${hit.width} × ${hit.height}`, hit.duration && `${clock(hit.duration)} long`].filter(Boolean).join(", "),
    Camera: details.camera,
    Place: details.latitude != null && `${details.latitude.toFixed(4)}, ${details.longitude.toFixed(4)}`,
    Keywords: details.keywords?.join(", "),
    File: hit.path,
    Copies: hit.copies.join(", "),
  };
  fill(byId("viewer-facts"), Object.entries(facts).flatMap(([name, value]) => (value ? [element("dt", {}, name), element("dd", {}, value)] : [])));
}

async function saveClip() {
  const [{ id, start, end }, name] = [span(), shown.hit.name.replace(/\.[^.]*$/, "")];
  toast("Making the clip…");
  const clip = await (await request(address(`/media/${id}/clip`, { start, end }))).blob();
  download(clip, `${name} ${Math.round(start)}-${Math.round(end)}s.mp4`);
}

/** Marking the same way twice takes the mark back. */
async function mark(relevant) {
  const [{ moment }, { onMark }, text] = [shown, visit, route().q];
  if (!text) return;
  const marked = moment.marked === relevant ? null : relevant;
  await post("/marks", { ...span(), text, relevant: marked });
  moment.marked = marked;
  if (shown) showActions();
  await onMark();
}

async function step(by) {
  const { list, hits } = visit;
  const place = hits.indexOf(shown.hit) + by;
  if (place >= hits.length) {
    await list.loadMore();
    const seen = new Set(hits.map((hit) => hit.id));
    hits.push(...list.hits.filter((hit) => !seen.has(hit.id)));
  }
  if (visit && hits[place]) await show(hits[place]);
}

byId("caption").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(async () => {
    const captioned = shown;
    await post("/marks", { ...span(), text: event.target.elements.text.value });
    if (shown === captioned) event.target.reset();
    toast("The caption is saved.");
  });
});
byId("viewer-previous").addEventListener("click", () => step(-1));
byId("viewer-next").addEventListener("click", () => step(1));
byId("viewer-close").addEventListener("click", () => dialog.close());

dialog.addEventListener("close", () => {
  if (dialog.open || !shown) return;
  const [ended, { hit, player }] = [visit, shown];
  visit = shown = null;
  player?.stop();
  fill(byId("stage"));
  ended?.onClose(hit);
});

addEventListener("keydown", (event) => {
  if (!visit || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  const arrows = event.target.matches("video, input") ? {} : { ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
  // By the letter if the layout has it, else by the key's place, so that it works with a Korean layout on too.
  const key = /^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code;
  const action = { ...arrows, KeyY: () => mark(true), KeyN: () => mark(false) }[key];
  if (action) attempt(action);
});
