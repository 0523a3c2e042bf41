// The fourth step: the size of a trial or of a pilot, and what sparse data can say.

import { h } from "../dom.js";
import { Form } from "../form.js";
import { analysis, button, download, empty, heading, next, optimism, switcher, waiting } from "../parts.js";
import { job } from "../server.js";
import { set, setup, state } from "../state.js";
import { lines, named } from "../words.js";
import { analysisRequest, firstCount, ownPlan, recommended, spell } from "../work.js";

const STUDIES = {
  trial: {
    tab: "Size of a trial",
    function: "trial_size",
    about: "How many subjects does a trial with two arms need? Fewer readings of each take more subjects.",
    usual: ["effect", "change", "protocols", "power", "subject_cost"],
    changes: { change: { none: "not stated" } },
    needs: ["effect"],
    action: "Size the trial",
  },
  pilot: {
    tab: "Size of a pilot",
    function: "pilot_size",
    about: "How many subjects must a pilot have, to tell two protocols apart?",
    usual: ["readings", "resolution"],
    needs: ["readings", "resolution"],
    action: "Size the pilot",
  },
  identify: {
    tab: "Sparse data",
    function: "identify",
    about: "With only a few readings of each unit, and its true figure, what can be said of a protocol that was never run?",
    usual: ["alternatives", "realised", "assume", "ladder"],
    needs: ["alternatives"],
    action: "Find the range",
  },
  equation: {
    tab: "A published equation",
    function: "compare",
    about: "Does an equation from the literature hold for your pilot? It is scored as it stands, beside one that is fitted at the same times.",
    usual: ["equations", "protocols"],
    changes: { protocols: { label: "Protocols to set beside it, if any" } },
    needs: ["equations"],
    action: "Test the equation",
  },
};

/** What was typed, and where nothing was, what follows from the question and the plan. */
function valuesOf(name) {
  const even = `even:${firstCount()}`;
  const own = ownPlan()?.sorted ?? [];
  const plans = new Set([!recommended()?.pace && recommended()?.protocol, own.length > 0 && spell(own)].filter(Boolean));
  // Even spacing takes no notice of the allowed times.
  if (plans.size && !state.options.allow && !state.options.forbid) plans.add(even);
  const follows = {
    trial: { protocols: [...plans].join("\n") },
    pilot: { readings: firstCount() },
    identify: { alternatives: even },
  };
  return { ...follows[name], ...state[name] };
}

function requestOf(name) {
  return analysisRequest("page", STUDIES[name].function, { ...valuesOf(name), target: state.options.target });
}

export const studyJobs = () => Object.keys(STUDIES).map((name) => job(name, requestOf(name)));

/** Times that were chosen on the pilot, by hand or by the search, flatter when they are scored there as fixed ones. */
function cautionOf(protocols) {
  const own = ownPlan();
  const best = recommended();
  const tuned = [own?.isTuned && spell(own.sorted), best?.name === "searched" && best.protocol, ...state.kept.map((one) => one.isTuned && one.protocol)];
  return optimism(lines(protocols).map((protocol) => ({ protocol, isTuned: tuned.includes(protocol) })));
}

export function studyStep(facts) {
  const name = state.study;
  const study = STUDIES[name];
  const work = job(name, requestOf(name));
  // The form shows what follows by itself, and stores only what is typed.
  const values = new Proxy(valuesOf(name), { set: (_, option, value) => Reflect.set(state[name], option, value) });
  const rare = setup.takes[study.function].filter((option) => !setup.takes.design.includes(option));
  const form = new Form(name, values, { usual: study.usual, rare, message: work.problem, hints: { ...facts.hints, signal: facts.signals.length > 1 && named(facts.signal) } });
  const tabs = Object.fromEntries(Object.entries(STUDIES).map(([key, one]) => [key, one.tab]));
  const onsubmit = (event) => {
    event.preventDefault();
    work.start();
  };
  const action = name === "equation" && download("Download the protocol", requestOf(name), "protocol", "protocol.json");
  const isComplete = study.needs.every((option) => values[option]?.trim());
  return [
    heading("Plan the study", "This step is optional.", work.answer ? next("Take it away", "take-away") : button("Take it away →", () => (location.hash = "take-away"))),
    switcher("study", "What to work out", tabs, name, (chosen) => set(state, "study", chosen)),
    h("div.split.wide", { key: name },
      h("form.card.fields", { onsubmit },
        h("p", study.about),
        form.otherProblem(),
        study.usual.map((option) => form.field(option, study.changes?.[option])),
        form.more("More options"),
        button(study.action, null, { type: "submit", class: work.answer ? "wide" : "primary wide", disabled: !isComplete || work.isWaiting }),
      ),
      work.answer ? analysis(name, requestOf(name), work.answer, { action, caution: cautionOf(values.protocols) }) : h("div.card.placeholder",
        work.isWaiting ? waiting("Working", work) : work.problem ? form.obstacle("No answer yet") : empty("No answer yet", `Fill in the boxes, and press “${study.action}”.`)),
    ),
  ];
}
