// The switch for the closer look. It is off unless the index was made with --closer, and the route
// holds only a choice that differs from that.

import { byId } from "./dom.js";
import { currentRoute, go, onRoute } from "./route.js";

const toggle = byId("closer");

let isOnByDefault = false;
let download = null; // what turning it on would fetch, such as "3.6 GB"

/** Follow what the server says of the library. */
export function updateCloserSwitch({ closer, closer_download }) {
  isOnByDefault = closer;
  download = closer_download;
  showChoice(currentRoute());
}

/** Tell whether a route's closer look may take seconds, so that other results should come first. */
export function waitsForCloserLook(route) {
  return route.closer === "true" && takesCloserLook(route);
}

/** Tell whether the closer look applies to a route's query, which has to be words alone. */
export function takesCloserLook({ q, like }) {
  return Boolean(q?.trim()) && !like;
}

function showChoice(route) {
  toggle.checked = route.closer ? route.closer === "true" : isOnByDefault;
}

function applyChoice(event) {
  event.stopPropagation(); // it is no filter of the form
  if (toggle.checked && download) {
    const question = `A closer look needs a larger model. Download it now (${download})?`;
    toggle.checked = confirm(question);
    if (!toggle.checked) return;
    download = null;
  }
  const closer = toggle.checked === isOnByDefault ? null : toggle.checked;
  go({ ...currentRoute(), closer });
}

toggle.addEventListener("change", applyChoice);
onRoute(showChoice);
