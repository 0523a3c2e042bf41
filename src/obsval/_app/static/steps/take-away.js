// The fifth step: the report, the saved protocol, and the code that gives the same numbers.

import { h } from "../dom.js";
import { goTo } from "../form.js";
import { button, code, download, downloadReport, empty, heading, optimism, problem, switcher, waiting } from "../parts.js";
import { ask } from "../server.js";
import { passing, set, state } from "../state.js";
import { linked, withoutNotation } from "../words.js";
import { compareRequest, design, designRequest, ownPlan, spell } from "../work.js";
import { startSearch } from "./plan.js";
import { openPlan } from "./use.js";

/** What there is to take: the design, the plan made by hand, and the comparison of those that were kept. */
function offers() {
  const own = ownPlan();
  const shown = own?.readings.length ? [{ protocol: spell(own.sorted), isTuned: own.isTuned }] : [];
  const comparison = (words, some) => {
    const asked = compareRequest([...new Set(some.map((one) => one.protocol))]);
    return { words, asked, caution: optimism(some.filter((one, at) => some.findIndex((other) => other.protocol === one.protocol) === at)), reply: () => ask(asked) };
  };
  const all = [...shown, ...state.kept];
  return {
    design: { words: "The recommended plan", asked: designRequest(), reply: design, isDesign: true },
    ...(shown.length > 0 && { own: comparison("Your own plan", shown) }),
    ...(all.some((one) => one.protocol !== shown[0]?.protocol) && { kept: comparison("Those that you kept", all) }),
  };
}

export function takeAwayStep() {
  const all = offers();
  const name = state.takeAway in all ? state.takeAway : "design";
  const offer = all[name];
  const reply = offer.reply();
  const choices = Object.fromEntries(Object.entries(all).map(([key, one]) => [key, one.words]));
  return [
    heading("Take it away", "Download what you need before you end the app. It keeps nothing.",
      reply.answer && button("Use it on new readings →", () => openPlan(offer.asked), { disabled: passing.opening?.isWaiting })),
    problem(passing.opening?.problem),
    Object.keys(all).length > 1 && switcher("take-away", "What to take", choices, name, (chosen) => set(state, "takeAway", chosen)),
    reply.answer ? files(offer, reply.answer) : h("div.card.placeholder", absent(reply)),
  ];
}

function absent(reply) {
  if (reply.isWaiting) return waiting(reply.cancel ? "Searching" : "Scoring", reply);
  if (reply.problem) return problem(reply.problem, goTo);
  return empty("No recommendation yet", "The search finds the best times for your question, and tests them on units that it has not seen.", button("Find the best protocol", startSearch, { class: "primary" }));
}

function files({ asked, caution, isDesign }, answer) {
  const { source } = state;
  const file = (title, text, control) => h("div.card.file", h("h2", title), h("p", text), control);
  return [
    h("div.card.advice",
      caution && h("p.caution.first", caution, " The report says so too."),
      h("div", answer.advice.map((paragraph) => h("p", linked(isDesign ? withoutNotation(paragraph) : paragraph, goTo)))),
    ),
    h("div.split.even",
      file("The report", "The advice with its figures and warnings, a methods paragraph for your protocol, and a sampling sheet to print.", downloadReport(asked, "report.html", caution, { class: "primary" })),
      file("The saved protocol", "The times, with all that turns new readings into estimates. It holds no unit's record.", download("Download the protocol", asked, "protocol", "protocol.json")),
    ),
    h("div.card",
      h("h2", "The same numbers, without the app"),
      h("p.note",
        source.count > 1 ? "Put your files in a folder named pilot, and run this beside that folder." : `Run this where ${source.name} is found.`,
        source.example && [" ", h("a", { href: `examples/${source.example}`, download: source.name }, "Download the example's data.")],
      ),
      code("plan", answer),
    ),
  ];
}
