// The marks, training on them, and taking or leaving the result.

import { address, get, post, request } from "./api.js";
import { attempt, button, byId, clock, count, element, fill, toast } from "./dom.js";

const MARKS_SHOWN = 200;
let timer;

export function showTeaching() {
  return attempt(() => Promise.all([showTraining(), showMarks()]));
}

function action(label, send, properties, done) {
  return button(label, async () => {
    await send();
    if (done) toast(done);
    await showTraining();
  }, properties);
}

function describe({ state, message, files_missing }) {
  if (state === "running") return `Training. You can go on searching. ${message}`;
  if (state === "failed") return `Training failed. ${message}`;
  if (state === "finished") return message;
  if (!files_missing) return "There are enough marks to train on. The more there are, the likelier a gain.";
  return `Mark ${count(files_missing, "more file")} right, or caption them. With fewer, a trained model cannot be judged.`;
}

async function showTraining(stateBefore) {
  clearTimeout(timer);
  const askAgain = (state) => byId("view-teach").hidden || (timer = setTimeout(() => attempt(() => showTraining(state)), 1000));
  const training = await get("/training").catch((error) => {
    if (stateBefore) askAgain(stateBefore);
    throw error;
  });
  const { state, verdict } = training;
  byId("training-message").textContent = describe(training);
  byId("training-message").className = state === "failed" ? "error" : "";
  byId("marks-file").textContent = `Kept in ${training.marks_file}, which outlives the index.`;
  if (state === "running") askAgain(state);
  if (state === stateBefore) return; // the buttons keep their focus

  const { previous_model } = await get("/library");
  const discard = () => request("/training", { method: "DELETE" });
  const isIdle = state === "idle" || state === "failed";
  fill(
    byId("training-actions"),
    isIdle && action("Train on my marks", () => post("/training"), { class: "primary", disabled: training.files_missing > 0 }),
    state === "running" && [element("progress", { "aria-label": "Training" }), action("Stop", discard)],
    verdict === "better" && action("Use this model", () => post("/model/adopt"), { class: "primary" }, "Searches now use the new model."),
    state === "finished" && action("Keep the current model", discard),
    isIdle && previous_model && action("Go back to the previous model", () => post("/model/back"), { title: previous_model }, "The model is changed back."),
  );
  fill(byId("training-report"), state === "finished" && element("iframe", { src: "/api/training/report", title: "Training report" }));
}

async function showMarks() {
  const marks = await get("/marks");
  byId("marks-title").textContent = marks.length ? count(marks.length, "mark") : "No marks yet";
  const more = marks.length > MARKS_SHOWN && element("li", { class: "muted" }, "The older ones are in the file.");
  fill(byId("marks"), marks.slice(0, MARKS_SHOWN).map(markRow), more);
}

function markRow({ id, name, text, relevant, start, end, indexed }) {
  async function remove() {
    await post("/marks", { id, text, start, end, relevant: null });
    await showTeaching();
  }
  const time = start == null ? 0 : (start + (end ?? start)) / 2;
  const where = name + (start == null ? "" : ` at ${clock(start)}`) + (indexed ? "" : " · not in the library now");
  return element(
    "li",
    {},
    indexed && element("img", { src: address(`/api/media/${id}/thumbnail`, { time }), alt: "", loading: "lazy" }),
    element("div", {}, relevant ? "✓ " : "✕ not ", element("bdi", {}, text), element("div", { class: "muted" }, where)),
    button("Remove", remove, { "aria-label": `Remove the mark on ${name}` }),
  );
}
