// The address holds the view, the query and the filters, so that back, reload and bookmarks work.

import { address } from "./api.js";

const listeners = [];

export const route = () => Object.fromEntries(new URLSearchParams(location.search));

/** What is being searched for, without the filters; null when browsing. */
export function question() {
  const { q, like, like_time, like_end } = route();
  return q?.trim() || like ? { q, like, like_time, like_end } : null;
}

export function go(parameters, { replace = false } = {}) {
  const target = address("/", parameters);
  history[replace || target === location.pathname + location.search ? "replaceState" : "pushState"](null, "", target);
  announce();
}

export const onRoute = (listener) => listeners.push(listener);

export const announce = () => listeners.forEach((listener) => listener(route()));

addEventListener("popstate", announce);
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(Object.fromEntries(new URL(link.href).searchParams));
});
