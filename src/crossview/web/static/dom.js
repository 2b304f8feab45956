// Building elements. Strings only ever become text nodes and attribute values, never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.entries(value).forEach(([key, text]) => made.style.setProperty(key, text));
    else if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value === true && !name.startsWith("aria-")) made.setAttribute(name, "");
    else if (value != null && (value !== false || name.startsWith("aria-"))) made.setAttribute(name, value);
  }
  fill(made, ...children);
  return made;
}

/** Children that are null, false or empty are left out. */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

/** A button that ignores clicks while its action runs, and says why if that fails. */
export function button(label, action, properties = {}) {
  let running = false;
  async function onclick(event) {
    if (running) return;
    running = true;
    await attempt(() => action(event));
    running = false;
  }
  return element("button", { type: "button", onclick, ...properties }, label);
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    toast(error.message);
  }
}

let toastTimer;

export function toast(message) {
  const box = byId("toast");
  box.textContent = message;
  box.togglePopover(false); // shown anew, so that it lies above an open dialog
  box.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.togglePopover(false), 5000);
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isTyping = (event) => event.target.matches("input:not([type=checkbox], [type=range]), select, textarea");

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function clock(seconds) {
  const whole = Math.floor(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const twoDigits = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(whole % 60)}`;
}
