// Building elements and writing numbers, for all the other modules.
// Strings only ever become text nodes and attribute values, never markup.

const TOAST_MS = 5000;
const DOWNLOAD_KEPT_MS = 60_000;

let toastTimer;

/** Return the page's element with this id. */
export function byId(id) {
  return document.getElementById(id);
}

/**
 * Return a new element with these children, which are treated as in `fill`.
 * A property is an attribute, `style` as an object, or a listener such as `onclick`.
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") setStyles(node, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice("on".length), value);
    else setAttribute(node, name, value);
  }
  fill(node, ...children);
  return node;
}

function setStyles(node, styles) {
  for (const [name, value] of Object.entries(styles)) {
    node.style.setProperty(name, value);
  }
}

function setAttribute(node, name, value) {
  if (value == null) return;
  // ARIA spells out "true" and "false". Any other boolean attribute is there, or is not.
  const isFlag = typeof value === "boolean" && !name.startsWith("aria-");
  if (isFlag) node.toggleAttribute(name, value);
  else node.setAttribute(name, value);
}

/**
 * Replace an element's children with nodes, strings or arrays of them.
 * Those that are null, false or empty are left out.
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

/** Return a button that ignores clicks while its action runs, and says why if that fails. */
export function button(label, action, properties = {}) {
  let isRunning = false;
  async function onclick(event) {
    if (isRunning) return;
    isRunning = true;
    await toastingErrors(() => action(event));
    isRunning = false;
  }
  return element("button", { type: "button", onclick, ...properties }, label);
}

/** Run an action, and show its error as a toast if it fails. */
export async function toastingErrors(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message);
  }
}

/** Show a message at the foot of the page for a few seconds. */
export function toast(message) {
  const box = byId("toast");
  box.textContent = message;
  box.togglePopover(false); // shown anew, so that it lies above an open dialog
  box.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.togglePopover(false), TOAST_MS);
}

/** Have the browser save a blob as a file of this name. */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_KEPT_MS);
}

/** Tell whether a key went to a field, and so is not a shortcut. */
export function isTyping(event) {
  return event.target.matches("input:not([type=checkbox], [type=range]), select, textarea");
}

/** Return a count with its noun: "1 file", or "1,200 files". */
export function counted(count, noun) {
  const ending = count === 1 ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${ending}`;
}

/** Return a time as a player shows it: 1:05, or 1:02:03. */
export function clock(seconds) {
  const wholeSeconds = Math.floor(seconds);
  const hour = Math.floor(wholeSeconds / 3600);
  const minute = Math.floor(wholeSeconds / 60) % 60;
  const second = wholeSeconds % 60;
  if (hour) return `${hour}:${twoDigits(minute)}:${twoDigits(second)}`;
  return `${minute}:${twoDigits(second)}`;
}

function twoDigits(number) {
  return String(number).padStart(2, "0");
}

/** Return the value, or the nearer bound if it lies outside them. If they cross, `low` wins. */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
