// The third step: readings on the pilot's profile, what they are worth, and the search for the best.

import { board, inOrder, spotsOf } from "../board.js";
import { legend } from "../chart.js";
import { h } from "../dom.js";
import { goTo } from "../form.js";
import { button, empty, fold, heading, libraryPage, next, problem, waiting, warnings } from "../parts.js";
import { ask } from "../server.js";
import { focusSoon, passing, set, setup, state } from "../state.js";
import { amount, brief, errorSize, linked, r2, withUnit, withoutNotation } from "../words.js";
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
  const barred = sorted.filter((label) => !spotsOf(times).get(label).isAllowed);
  return { readings, sorted, barred, protocol: isBest ? best.protocol : spell(sorted), isBest, canShowBest, isTuned: own.isTuned && !isBest };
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
  const chip = (label) => h("li", withUnit(brief(label), facts.time_unit), h("button", { type: "button", "aria-label": `Remove the reading at ${label}`, onclick: () => edit(plan.readings.filter((one) => one !== label)) }, "×"));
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
        isEmpty ? empty("No readings", "Click the chart to add one.") : errors({ facts, target, unit, plan, scores, rows, error, even }),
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

/** The best-founded error leads: the tested one, or else the range that the pilot leaves. The model's own is a guide. */
function errors(view) {
  const { plan, scores } = view;
  // The design repeats its search in every fold, so only its own score is fair to its times.
  const result = plan.isBest ? design().answer : scores.answer;
  const entry = plan.isBest ? recommended() : result?.protocols.find((one) => one.name === plan.protocol);
  const found = plan.isBest ? result.expected : entry?.held_out;
  const barred = plan.barred.length > 0 && h("p.caution", `This plan breaks the allowed times, at ${plan.barred.map(brief).join(", ")}.`);
  if (entry) passing.untested = !found && planBasis();
  const isUntested = Boolean(state.options.horizon) || passing.untested === planBasis();
  const lead = isUntested ? untested(view, entry) : tested(view, found, entry, result);
  return [h("section", lead, barred), modelError(view, Boolean(entry))];
}

const figure = (words, id, value, more) => h("div", h("dt", words), h("dd", h("b", { id }, value), h("span", more)));

function big({ facts, unit }, id, value) {
  const lacking = facts.measured_in && facts.has_plain_times && !facts.time_unit ? "time_unit" : "measured_in";
  const offer = [" (", h("button.link", { type: "button", onclick: () => goTo(setup.controls[lacking]) }, "state it"), ")"];
  return h("p.big", { "aria-live": passing.drag ? "off" : "polite" }, h("b", { id: value && id, class: !value && "absent" }, value ?? "…"), h("span", unit || ["in the target's own unit", offer]));
}

function tested(view, found, entry, result) {
  const { target, plan, scores, rows } = view;
  const absent = scores.problem ? "The table below says why there is no score." : passing.drag ? "Let go to test these readings." : "Testing…";
  return [
    h("p.eyebrow", "Typical error, tested on units left out"),
    big(view, "held-out-error", found && errorSize(found.rmse, target.is_share)),
    h("div.tested", !found ? h("p.pending", absent) : [
      h("dl.figures",
        figure("R²", "held-out-r2", r2(found.r2), `95%: ${r2(found.low)} to ${r2(found.high)}`),
        result.is_relative && found.relative_rmse && figure("Relative error", null, amount(found.relative_rmse, true), "of the true value"),
      ),
      entry.decision && h("dl.figures", Object.entries(DECISION_FIGURES).map(([name, words]) => figure(words, `held-out-${name}`, rate(entry.decision[name])))),
      h("p.against", againstEven(rows, scores.answer, target)),
    ]),
    h("p.caution", { class: !plan.isTuned && "calm" },
      plan.isTuned ? "You tuned these times on this pilot, so the score is optimistic. Plan on the search's score."
        : plan.isBest ? "The search did not see the units that it was tested on, so plan on this score."
          : "The score is fair, unless you picked these times for their score."),
  ];
}

function untested(view, entry) {
  const { model_value: value, model_interval: range, plain_error: plain } = entry ?? {};
  const size = (error) => errorSize(error, view.target.is_share);
  const pending = passing.drag ? "Let go for the range that the pilot leaves." : !view.scores.problem && "Working out the range…";
  const between = range && `${r2(range[0])} to ${r2(range[1])}`;
  // Sparse data can leave nearly any R² open, so that a single figure would mislead.
  const lead = state.options.horizon
    ? [h("p.eyebrow", "Error of the average, untested"), big(view, "plain-error", plain && size(plain.rmse))]
    : [h("p.eyebrow", "R² by the model, untested"), h("p.big.range", h("b", { class: !entry && "absent" }, entry ? (between ?? r2(value)) : "…"))];
  return [
    lead,
    h("div.tested", !entry ? h("p.pending", pending) : h("dl.figures",
      plain && figure("It may be up to", null, size(plain.high), `and down to ${size(plain.low)}`),
      state.options.horizon ? figure("R²", "model-r2", r2(value), between) : figure("Best guess", "model-r2", r2(value)),
    )),
    h("p.caution", "The pilot cannot test these readings, so the figures rest on the model's assumptions.", range && " Plan on the range.",
      state.options.outcome && [" ", h("button.link", { type: "button", onclick: toSparse }, "See what the data alone can say.")]),
  ];
}

function modelError({ target, error, even }, isSuperseded) {
  if (error.problem) return problem(error.problem, goTo);
  // Between two steps of a drag the last figure stays. Otherwise it would flicker.
  if (error.answer) passing.lastError = error.answer.error;
  const own = error.answer?.error ?? (passing.drag ? passing.lastError : undefined);
  const other = even.answer?.error;
  const bar = (words, value, kind, id) => h("div.versus", { class: kind },
    h("span", words),
    h("div", h("i", { style: `width: ${(100 * (value ?? 0)) / Math.max(own ?? 0, other ?? 0, 1e-300)}%` })),
    h("b", { id }, value === undefined ? "…" : errorSize(value, target.is_share)),
  );
  return h("section.guide", { class: isSuperseded && "superseded", "aria-busy": Boolean(error.isWaiting) },
    h("p.eyebrow", `A guide while you drag: ${state.options.horizon ? "the error of a fitted estimate" : "the model's error"}`),
    bar("This plan", own, "own", "model-error"),
    bar("Even spacing", other),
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
