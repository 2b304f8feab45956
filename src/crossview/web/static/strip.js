// Under a video: how well each second matches, where its moments are, and a way to go anywhere in it.

import { button, clock, element, fill } from "./dom.js";

const MIN_RANGE = 0.05; // of scores; a smaller spread is noise, and is drawn flat

/** curve is null when there is no query, and player when the file is offline. */
export function drawStrip(parent, hit, curve, player, pickMoment) {
  const share = (seconds) => `${(100 * seconds) / hit.duration}%`;
  const across = ({ start, end }) => ({ left: share(start), width: share(end - start) });
  const scores = (curve ?? []).map((frame) => frame.score);
  const high = scores.reduce((a, b) => Math.max(a, b), -Infinity);
  const low = scores.reduce((a, b) => Math.min(a, b), high - MIN_RANGE);
  const levels = (curve ?? []).map((frame) => {
    const style = { ...across(frame), height: `${6 + (80 * (frame.score - low)) / (high - low)}%` };
    return element("div", { class: frame.confident ? "level confident" : "level", style });
  });

  const moments = curve ? [hit, ...hit.moments].sort((a, b) => a.start - b.start) : [];
  const jumps = moments.map((moment) => {
    const pick = () => {
      jumps.forEach((other) => (other.ariaPressed = other === jump));
      return pickMoment(moment);
    };
    const label = clock(moment.start) + (moment === hit && moments.length > 1 ? " best" : "");
    const jump = button(label, pick, { "aria-pressed": moment === hit, "aria-label": `Moment at ${label}` });
    return jump;
  });

  const [head, position] = [element("div", { class: "head" }), element("span", { class: "last" })];
  const slider = element("input", { type: "range", max: hit.duration, step: "any", "aria-label": "Position", disabled: !player });
  function showTime(seconds) {
    head.style.left = share(seconds);
    position.textContent = slider.ariaValueText = `${clock(seconds)} / ${clock(hit.duration)}`;
    slider.value = seconds;
  }
  slider.addEventListener("input", () => showTime(Number(slider.value)));
  slider.addEventListener("change", () => player.seek(Number(slider.value)));
  player?.video.addEventListener("timeupdate", () => slider.matches(":active") || showTime(player.time));
  showTime(hit.start);

  const markers = moments.map((moment) => element("div", { class: "moment", style: across(moment) }));
  fill(parent, element("div", { class: "track" }, levels, markers, head, slider), element("div", { class: "row" }, jumps, position));
}
