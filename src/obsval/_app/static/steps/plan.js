// The third step: readings on the pilot's profile, what they are worth, and the search for the best.

import { board, inOrder, spotsOf } from "../board.js";
import { legend } from "../chart.js";
import { h } from "../dom.js";
import { goTo } from "../form.js";
import { button, empty, fold, heading, libraryPage, next, problem, waiting, warnings } from "../parts.js";
import { ask } from "../server.js";
import { focusSoon, passing, set, state } from "../state.js";
import { amount, brief, errorSize, linked, r2, withoutNotation } from "../words.js";
import { askError, askEven, askGains, askScores, askTimes, design, designRequest, firstCount, ownPlan, planBasis, recommended, spell, targetRequest, targets, warmUp } from "../work.js";
import { DECISION_FIGURES, againstEven, keep, rate, rowsBeside, sideBySide } from "./side-by-side.js";

export function planStep(facts) {
  const target = ask(targetRequest(state.options.target));
  const times = askTimes();
  const start = times.answer ? askEven(firstCount()) : times;
  const failed = [target, times, start].find((reply) => reply.problem);
  if (failed) return [heading("Plan"), h("div.card", cannotPlan(failed.problem))];
  if (!target.answer || !start.answer) {
    warmUp();
    const cancel = () => (location.hash = "question");
    return [heading("Plan"), h("div.card.placeholder", waiting("Fitting a model to the pilot", { ...times, cancel }))];
  }
  return planner(facts, target.answer, times.answer, start.answer.labels);
}

function cannotPlan(message) {
  const actions = [button("Change the question", () => (location.hash = "question"))];
  if (state.options.outcome) {
    actions.push(button("See what sparse data can say →", toSparse, { class: "primary" }));
  }
  return h("div.empty", h("h2", "No plan can be scored yet"), problem(message, goTo), h("div.actions", actions));
}

/** What is on the chart: the recommended readings just after a search, or else the user's own, or else even ones. */
function shownPlan(times, evenStart) {
  const own = ownPlan() ?? { readings: evenStart, isTuned: false };
  const best = recommended();
  const canShowBest = best?.labels.length > 0 && best.labels.every((label) => spotsOf(times).has(label));
  const readings = state.showsBest && canShowBest ? best.labels : own.readings;
  const sorted = inOrder(times, readings);
  const isBest = Boolean(canShowBest) && spell(inOrder(times, best.labels)) === spell(sorted);
  return { readings, sorted, protocol: isBest ? best.protocol : spell(sorted), isBest, canShowBest, isTuned: own.isTuned && !isBest };
}

function planner(facts, target, times, evenStart) {
  const plan = shownPlan(times, evenStart);
  const edit = (readings, isTuned = true) => {
    state.showsBest = false;
    set(state, "plan", { basis: planBasis(), readings, sorted: inOrder(times, readings), isTuned });
  };
  const profile = times.profile ?? target.profile;
  const isEmpty = !plan.readings.length;
  const error = isEmpty ? {} : askError(plan.protocol);
  const even = isEmpty ? {} : askEven(plan.readings.length);
  const rows = rowsBeside(plan, even.answer && spell(inOrder(times, even.answer.labels)));
  // The design's paced protocol may wait for allowed times, which its name does not say. So only the design scores it.
  const scored = rows.filter((row) => !(row.isBest && recommended().pace)).map((row) => row.protocol);
  const isStill = !passing.drag && !even.isWaiting && scored.length > 0;
  const scores = isStill ? askScores(scored) : { isWaiting: !isEmpty };
  const gains = passing.drag || scores.isWaiting ? null : askGains(plan.sorted).answer?.errors;
  const unit = target.is_yes_or_no ? "points of probability" : target.is_share ? "percentage points" : target.error_in;
  const choosable = [...spotsOf(times).values()].filter((spot) => spot.isAllowed && !plan.readings.includes(spot.label));
  const add = () => {
    const best = choosable.toSorted((a, b) => (gains?.[a.label] ?? Infinity) - (gains?.[b.label] ?? Infinity) || 0)[0];
    edit([...plan.readings, best.label]);
    focusSoon(`reading-${plan.readings.length}`);
  };
  const chip = (label) => h("li", brief(label), h("button", { type: "button", "aria-label": `Remove the reading at ${label}`, onclick: () => edit(plan.readings.filter((one) => one !== label)) }, "×"));
  return [
    heading(title(facts), `To estimate ${target.words}${state.options.horizon ? ` over ${state.options.horizon}` : ""}.${targets().length > 1 ? " The search also serves your further figures." : ""}`,
      design().answer && [button("Size a study", () => (location.hash = "study")), next("Take it away", "take-away")]),
    h("div.planner",
      h("div.card",
        board({ times, profile, readings: plan.readings, even: even.answer?.labels ?? [], gains: gains && shares(gains), edit }),
        legend(profile, ["gain", "One more reading helps most"], times.places[0] !== null && ["even", "Even spacing"]),
        h("div.row.tools",
          h("ul.chips", { "aria-label": "The readings" }, plan.sorted.map(chip)),
          h("div.actions",
            button("Add a reading", add, { id: "add-reading", class: "small", disabled: !choosable.length }),
            button("Space evenly", () => edit(even.answer?.labels ?? evenStart, false), { class: "small" }),
            button("Keep to compare", () => keep(plan), { class: "small", disabled: isEmpty || state.kept.some((one) => one.protocol === plan.protocol) }),
          ),
        ),
        h("p.note", { id: "board-help" }, "Drag a reading to move it, or click the chart to add one. The arrow keys move a reading, and Delete removes it.",
          times.profile && " The curves end where the pilot's records do."),
      ),
      h("div.card.score",
        isEmpty ? empty("No readings", "Click the chart to add one.") : [modelError(target, unit, error, even), heldOut(target, plan, scores, rows)],
        search(plan),
      ),
    ),
    recommendation(),
    sideBySide(rows, scores, { facts, times, target, unit, edit }),
  ];
}

function title({ places, times, signals, signal }) {
  const asked = !places.length ? "When" : times > 1 ? "Where and when" : "Where";
  const what = signals.length > 1 ? signals.join(" and ") : signal;
  return `${asked} to measure ${what === "value" ? "" : what}`;
}

/** How much one more reading would help at each time: 1 at the best, and 0 in the less useful half. */
function shares(errors) {
  const sorted = Object.values(errors).toSorted((a, b) => a - b);
  const middle = sorted[Math.ceil((sorted.length - 1) / 2)];
  const share = (error) => (middle > sorted[0] ? Math.max(0, middle - error) / (middle - sorted[0]) : 0);
  return Object.fromEntries(Object.entries(errors).map(([label, error]) => [label, share(error)]));
}

function modelError(target, unit, error, even) {
  if (error.problem) return problem(error.problem, goTo);
  // Between two steps of a drag the last figure stays, in grey. Otherwise it would flicker.
  if (error.answer) passing.lastError = error.answer.error;
  const own = error.answer?.error ?? (passing.drag ? passing.lastError : undefined);
  const other = even.answer?.error;
  const size = (value) => (value === undefined ? "…" : errorSize(value, target.is_share));
  const change = own !== undefined && other ? Math.round(100 * (own / other - 1)) : null;
  const bar = (words, value, kind) => h("div.versus", { class: kind },
    h("span", words), h("div", h("i", { style: `width: ${(100 * (value ?? 0)) / Math.max(own ?? 0, other ?? 0, 1e-300)}%` })), h("b", size(value)));
  return h("section", { "aria-busy": Boolean(error.isWaiting) },
    h("p.eyebrow", "Typical error, by the model"),
    h("p.big", { "aria-live": passing.drag ? "off" : "polite" }, h("b", { id: "model-error" }, size(own)), h("span", unit || "in the target's own unit")),
    bar("This plan", own, "own"),
    bar("Even spacing", other),
    h("p.change",
      change === null ? "\u00a0" : change === 0 ? "The same as even spacing" : `The model expects ${Math.abs(change)}% ${change < 0 ? "less" : "more"} error`),
  );
}

const figure = (words, id, value, more) => h("div", h("dt", words), h("dd", h("b", { id }, value), h("span", more)));

function heldOut(target, plan, scores, rows) {
  // The design repeats its search in every fold, so only its own score is fair to its times.
  const result = plan.isBest ? design().answer : scores.answer;
  const entry = plan.isBest ? recommended() : result?.protocols.find((one) => one.name === plan.protocol);
  const found = plan.isBest ? result.expected : entry?.held_out;
  if (entry && !found) return untested(entry, target);
  if (!found && state.options.horizon) return h("section.held-out", h("p.pending", passing.drag ? "Let go for the range that the pilot leaves." : !scores.problem && "Working out the range…"));
  const absent = scores.problem ? "The table below says why there is no score." : passing.drag ? "Let go to test these readings." : "Testing…";
  return h("section.held-out",
    h("p.eyebrow", "Tested on units left out"),
    found ? h("dl.figures",
      figure("Error", "held-out-error", errorSize(found.rmse, target.is_share), result.is_relative && found.relative_rmse && `${amount(found.relative_rmse, true)} of the true value`),
      figure("R²", "held-out-r2", r2(found.r2), `95%: ${r2(found.low)} to ${r2(found.high)}`),
    ) : h("p.pending", absent),
    found && entry.decision && h("dl.figures", Object.entries(DECISION_FIGURES).map(([name, words]) => figure(words, `held-out-${name}`, rate(entry.decision[name])))),
    h("p.against", found && againstEven(rows, scores.answer, target)),
    h("p.caution", { class: !plan.isTuned && "calm" },
      plan.isTuned ? "You tuned these times on this pilot, so the score is optimistic. Plan on the search's score."
        : plan.isBest ? "The search did not see the units that it was tested on, so plan on this score."
          : "These times were not tuned on the pilot, so the score is fair."),
  );
}

function untested({ model_value: value, model_interval: range, plain_error: plain }, target) {
  const size = (error) => errorSize(error, target.is_share);
  return h("section.held-out",
    h("p.eyebrow", "Not tested, so by the model"),
    h("dl.figures",
      plain && figure("Error of the average", "plain-error", size(plain.rmse), `${size(plain.low)} to ${size(plain.high)}`),
      figure("R²", "model-r2", r2(value), range && `${r2(range[0])} to ${r2(range[1])}`),
    ),
    h("p.caution", "The pilot cannot test these readings, so the figures rest on the model's assumptions.", range && " Plan on the range.",
      state.options.outcome && [" ", h("button.link", { type: "button", onclick: toSparse }, "See what the data alone can say.")]),
  );
}

function toSparse() {
  state.study = "identify";
  location.hash = "study";
}

export function startSearch() {
  const own = ownPlan();
  if (own?.isTuned && own.readings.length && !state.showsBest) keep({ protocol: spell(own.sorted), isTuned: true });
  state.showsBest = true;
  design().start();
}

function search(plan) {
  const job = design();
  if (job.isWaiting) return h("section", waiting("Searching", job));
  if (plan.isBest) return h("section", h("p.badge", { role: "status" }, "✓ This is the recommended plan"));
  if (job.answer) return h("section", !plan.canShowBest && h("p.note", "The recommended protocol has no single fixed times, so the chart cannot show it."), plan.canShowBest ? button("Show the recommended plan", startSearch, { class: "wide" }) : button("See the recommendation ↓", () => document.getElementById("advice").scrollIntoView(), { class: "wide" }));
  return h("section", problem(job.problem, goTo), button("Find the best protocol", startSearch, { class: "primary wide" }));
}

function recommendation() {
  const found = design().answer;
  if (!found) return null;
  const [first, ...further] = found.advice.map(withoutNotation);
  const [lead, ...rest] = first.split(/(?<=\.) (?=[A-Z])/);
  const whole = () => {
    const page = ask({ ...designRequest(), task: "page" });
    return page.answer ? libraryPage(page.answer.html) : (problem(page.problem) ?? waiting("Drawing", page));
  };
  return h("div.card.advice", { id: "advice" },
    h("p.eyebrow", "The recommendation"),
    h("h2.large", linked(lead, goTo)),
    h("div", [rest.join(" "), ...further].map((paragraph) => h("p", linked(paragraph, goTo)))),
    warnings("design-warnings", found.warnings, goTo),
    fold("design-page", "What the search compared", whole),
  );
}
