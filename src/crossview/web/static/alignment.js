// Under a video: which word the reranker looked for in which frame.

import { button, clock, element } from "./dom.js";

export function drawAlignment(parent, { times, words, attention }, player) {
  const values = attention.flat();
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const cell = (value) => element("td", { title: value.toFixed(2), style: { opacity: 0.08 + (0.92 * (value - low)) / (high - low || 1) } });
  const head = times.map((time) => element("th", { scope: "col" }, button(clock(time), () => player?.seek(time))));
  const rows = words.map((word, row) => element("tr", {}, element("th", { scope: "row" }, word), attention[row].map(cell)));
  const table = element("table", {}, element("tr", {}, element("th"), head), rows);
  parent.querySelector(".alignment")?.remove();
  parent.append(element("details", { class: "alignment" }, element("summary", {}, "Words against frames"), table));
}
