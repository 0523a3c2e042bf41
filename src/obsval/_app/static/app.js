// The frame of the page: the steps, and which of them is shown.

import { watchCharts } from "./chart.js";
import { h, patch } from "./dom.js";
import { empty, heading, next, waiting } from "./parts.js";
import { ask, forgetWanted } from "./server.js";
import { drawWith, focusSoon, passing, setup, state } from "./state.js";
import { dataStep } from "./steps/data.js";
import { planStep } from "./steps/plan.js";
import { questionStep } from "./steps/question.js";
import { studyJobs, studyStep } from "./steps/study.js";
import { takeAwayStep } from "./steps/take-away.js";
import { useStep } from "./steps/use.js";
import { design, readRequest } from "./work.js";

// `jobs` go on while another step is shown.
const STEPS = {
  data: { title: "Data", view: dataStep },
  question: { title: "Question", view: questionStep, needsData: true },
  plan: { title: "Plan", view: planStep, needsData: true, jobs: () => [design()] },
  study: { title: "Study", view: studyStep, needsData: true, jobs: studyJobs },
  "take-away": { title: "Take away", view: takeAwayStep, needsData: true },
  use: { title: "Use", view: useStep },
};

function content(step) {
  if (!step.needsData) return step.view();
  const read = state.source && state.isProposed ? ask(readRequest()) : {};
  if (read.answer) return step.view(read.answer);
  const why = read.problem ? "The data cannot be read yet. The first step says why." : "This step needs a pilot: whole records of some people, days or years.";
  return [heading(step.title), h("div.card", read.isWaiting ? waiting("Reading the data", read) : empty("First, the data", why, next("Go to the data", "data")))];
}

/** A fault in one step leaves the others, and all that was typed, within reach. */
function safely(step) {
  try {
    return content(step);
  } catch (error) {
    reportError(error);
    return h("div.card", empty("This step could not be shown", "That is a fault of obsval's own. Your entries are kept, and the other steps still work."));
  }
}

function link([name, step], number, current) {
  const isBusy = state.source && step.jobs?.().some((job) => job.isWaiting);
  return h("li", h("a", { href: `#${name}`, "aria-current": name === current && "step", class: isBusy && "busy" }, h("i", { "aria-hidden": true }, number + 1), step.title));
}

function draw() {
  const name = Object.hasOwn(STEPS, location.hash.slice(1)) ? location.hash.slice(1) : "data";
  forgetWanted();
  document.title = `${STEPS[name].title} · obsval`;
  patch(document.getElementById("app"), [
    h("header.top", h("div.inner",
      h("div.brand", { title: `obsval ${setup.version}` }, h("img", { src: "icon.svg", alt: "" }), "obsval"),
      h("nav", { "aria-label": "Steps" }, h("ol", Object.entries(STEPS).map((entry, number) => link(entry, number, name)))),
      h("p.private", "Your data stay on this computer"),
    )),
    h("main", { key: name }, safely(STEPS[name])),
  ]);
  watchCharts();
}

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  focusSoon(passing.focus ?? "title");
  passing.focus = null;
});
// A file that is dropped beside its zone would replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
drawWith(draw);
