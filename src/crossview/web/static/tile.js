// One hit in the grid, and stacks of near-identical ones.

import { button, clock, element } from "./dom.js";
import { chooser } from "./selection.js";

const stacks = new WeakMap();

export function createTile(hit, isSearch, open) {
  const [isVideo, hasTime] = [hit.kind === "video", hit.kind !== "photo"];
  const badges = [
    hasTime && `▶ ${clock(isSearch ? hit.start : hit.duration)}`,
    hit.found_by === "footage" && "same footage",
    hit.marked === true && "✓ right",
    hit.marked === false && "✕ wrong",
    !hit.online && "offline",
  ].filter(Boolean);
  const label = [hit.name, hasTime && (isSearch ? `${hit.kind} at ${clock(hit.start)}` : hit.kind), hit.words, ...badges.slice(hasTime ? 1 : 0)];
  const picture = element("img", { src: hit.thumbnail, alt: "", decoding: "async", draggable: "false" });
  return element(
    "div",
    { class: hit.online ? "tile" : "tile offline", style: { "--shape": Math.min(3, Math.max(0.5, hit.width / hit.height)) } },
    button(picture, open, { class: "open", title: hit.path, "aria-label": label.filter(Boolean).join(", ") }),
    element("div", { class: "badges", "aria-hidden": true }, badges.map((text) => element("span", {}, text)),
      hit.words && element("span", { class: "words", dir: "auto" }, hit.words)),
    isVideo && chooser(hit),
  );
}

export function addToStack(leader, tile) {
  if (!stacks.has(leader)) {
    const members = [];
    const toggle = button("", () => {
      toggle.ariaExpanded = toggle.ariaExpanded !== "true";
      members.forEach((member) => (member.hidden = toggle.ariaExpanded !== "true"));
    }, { class: "stack", "aria-expanded": false });
    leader.append(toggle);
    stacks.set(leader, { members, toggle });
  }
  const { members, toggle } = stacks.get(leader);
  tile.hidden = toggle.ariaExpanded !== "true";
  tile.classList.add("folded");
  (members.at(-1) ?? leader).after(tile);
  members.push(tile);
  toggle.textContent = `+${members.length}`;
  toggle.ariaLabel = `Stack of ${members.length + 1} near-identical shots`;
}

export const focusTile = (tile) => tile?.querySelector(".open").focus();
