// The second step: the figure that is wanted, how many readings it may take, and when.

import { chart, closedShade, frame, histogram, legend, roundStep } from "../chart.js";
import { h } from "../dom.js";
import { Form, goTo, select, textBox } from "../form.js";
import { button, empty, fold, heading, next, problem, switcher, waiting, warnings } from "../parts.js";
import { ask } from "../server.js";
import { focusSoon, passing, set, setup, state } from "../state.js";
import { capital, count, lines, named } from "../words.js";
import { GOALS, design, precisionRequest, searchTimesRequest, tableRequest, targetRequest, targets } from "../work.js";

// Each usual figure is a short form of a formula, with its numbers after colons.
const FIGURES = {
  mean: { words: "Average" },
  above: { words: "Time above", asks: ["Level"] },
  below: { words: "Time below", asks: ["Level"] },
  between: { words: "Time in a range", asks: ["Lowest", "Highest"] },
  auc: { words: "Area under the curve" },
  max: { words: "Highest value" },
  sd: { words: "Variability" },
};
const OF_STATES = { state: { words: "Time in a state", asks: ["State"] }, "any:state": { words: "Whether it ever occurs", asks: ["State"] } };
const SHORT_FORM = /^(?:([^=]+)=)?(any:state|[a-z]+)((?::[^:@]*)*)$/;
const GOAL_HELP = {
  readings: "How many readings each unit can be given.",
  reach: "The search finds the fewest readings that predict this share of the differences between units, such as 0.9.",
  budget: "The most that the readings may cost in all. Each costs 1, unless the further options say otherwise.",
};

export function questionStep(facts) {
  const [first, ...others] = targets().map((target) => (target.trim() ? ask(targetRequest(target)) : { problem: "Choose a figure, or write a formula." }));
  const isHalfSpan = /^\.\.|\.\.$/.test(state.options.allow ?? "");
  const times = isHalfSpan ? { problem: "Give both ends of the `allow=`, or neither." } : state.options.horizon && !first.answer ? {} : ask(searchTimesRequest());
  const hasFigures = first.answer && others.every((one) => one.answer);
  const hasGoal = Boolean(state.options[state.goal]?.trim());
  const precision = hasFigures && hasGoal && state.goal === "reach_error" ? ask(precisionRequest()) : {};
  const rare = setup.takes.design.filter((name) => !setup.takes.read.includes(name) && !(name in GOALS) && name !== "target");
  const usual = [state.goal, "allow", "min_gap", "horizon"];
  const message = times.problem ?? precision.problem ?? design().problem;
  const hints = state.options.horizon ? times.answer?.hints : facts.hints;
  const form = new Form("question", state.options, { usual, rare, message, hints, fallback: state.options.horizon && times.problem && "horizon" });
  const isReady = hasFigures && (hasGoal || state.options.slide) && !times.problem && !precision.problem;
  return [
    heading("What do you want to know?", "Choose the figure that a few readings should give, and say what is practical.", next("Make a plan", "plan", Boolean(isReady))),
    h("div.split.even",
      h("div.stack",
        h("div.card.fields", h("h2", "The figure"), figure(facts, first), otherTargets(others)),
        h("div.card.fields",
          h("h2", "The readings"),
          form.otherProblem(),
          switcher("goal", "What is given", GOALS, state.goal, (goal) => set(state, "goal", goal)),
          form.field(state.goal, { help: GOAL_HELP[state.goal] ?? precisionHelp(first.answer) }),
          form.field("allow", hours(facts, times.answer)),
          h("div.pair",
            form.field("min_gap", { help: "Such as 2h. Optional." }),
            form.field("horizon", { label: "A longer period than the pilot's", help: horizonHelp(facts) }),
          ),
          form.more("Further constraints and settings"),
        ),
      ),
      h("div.card.sticky", meaning(facts, first, times.answer, form)),
    ),
  ];
}

function precisionHelp(target) {
  const about = "The search finds the fewest readings whose typical error (the RMSE) is this small. Single errors can be twice as large.";
  if (!target?.spread) return about;
  if (target.is_share) return `${about} Write 5% for five percentage points.`;
  const [low, , high] = target.spread;
  const example = Number(roundStep((high - low) / 20 || 1).toPrecision(1));
  return `${about} Such as ${example}${target.error_in ? ` (in ${target.error_in})` : ""}${low > 0 ? ", or 10% of the true value" : ""}.`;
}

function horizonHelp({ has_plain_times: isPlain, axis }) {
  return isPlain && !state.options.time_unit ? `Such as ${roundStep(3 * axis.end)}, in the data's own unit of time. Optional.` 
    : `Such as ${!isPlain && axis.end > 24 * 60 ? "3y" : "90d"}. It needs records of three days or more. Optional.`;
}

/** A formula can use another column of the file, once the page is told when that is known. */
function unreadColumn(message) {
  const [, name] = /There is no signal "(.*?)"\./.exec(message) ?? [];
  const column = name && ask(tableRequest()).answer?.columns.find((one) => [one, one.replace(/ *[([].*/, "")].some((form) => form.toLowerCase() === name.toLowerCase()));
  const { unit, time, value, alongside } = state.options;
  if (!column || !value || [unit, time].some((columns) => columns?.split(",").includes(column))) return null;
  const read = (option, columns) => () => {
    if (!state.lifted.includes(`data-${option}`)) state.lifted.push(`data-${option}`);
    set(state.options, option, columns);
  };
  return h("div.problem", { role: "alert" },
    h("p", `The file has a column "${column}", which is not read yet. When will it be known?`),
    h("div.actions",
      button("All the time, as a river's flow is", read("alongside", [alongside, column].filter(Boolean).join(setup.controls.alongside.is_list ? "\n" : ",")), { class: "small" }),
      button("Only at the readings", read("value", `${value},${column}`), { class: "small" }),
    ),
  );
}

function figure(facts, reply) {
  const offered = facts.states ? OF_STATES : FIGURES;
  const [, signal, name, numbers] = SHORT_FORM.exec(state.options.target) ?? [];
  const given = numbers?.split(":").slice(1) ?? [];
  const isUsual = !state.isOwnFormula && Object.hasOwn(offered, name) && given.length === (offered[name].asks ?? []).length;
  const signals = facts.signals.length > 1 ? facts.signals : [];
  const write = (kind, values, of = signal ?? (signals.length ? facts.signal : "")) => {
    state.isOwnFormula = false;
    set(state.options, "target", (of ? `${of}=` : "") + [kind, ...values].join(":"));
  };
  // The first question must fit the data: a state for states, and a named signal among several.
  if (state.options.target === "mean" && !state.isOwnFormula && (facts.states || signals.length)) {
    write(Object.keys(offered)[0], firstValues(Object.keys(offered)[0], facts));
  }
  const isDecision = !facts.states && !passing.writesOwn && /^\w+\(.*\) *[<>]=? *[-\d.]*$/.test(state.options.target);
  const own = () => {
    state.isOwnFormula = true;
    passing.writesOwn = true;
    focusSoon("question-target");
  };
  const choice = (words, checked, onchange) => h("label", h("input", { type: "radio", name: "figure", checked, onchange }), h("span", words));
  const number = (label, at) => {
    const put = (value) => write(name, given.with(at, value.replace(/[:@]/g, "")));
    const props = { id: `figure-${at}` };
    return labelled(label, props.id, facts.states ? select(props, Object.keys(facts.states).map((one) => [one, one]), given[at], put) : textBox(props, given[at], put));
  };
  const type = (text) => {
    state.isOwnFormula = true;
    set(state.options, "target", text);
  };
  const decide = () => {
    passing.writesOwn = false;
    type(decisionOn(facts));
    focusSoon("question-target");
  };
  return [
    h("div.choices", { role: "radiogroup", "aria-label": "The figure" },
      Object.entries(offered).map(([kind, { words }]) => choice(words, isUsual && kind === name, () => write(kind, firstValues(kind, facts)))),
      !facts.states && choice("A yes or no", isDecision, decide),
      choice("My own formula", !isUsual && !isDecision, own),
    ),
    h("div.pair",
      isUsual && signals.length > 0 && labelled("Signal", "figure-signal", select({ id: "figure-signal" }, signals.map((one) => [one, one]), signal ?? "", (of) => write(name, given, of))),
      isUsual && offered[name].asks?.map(number),
    ),
    labelled("Formula", "question-target",
      textBox({ id: "question-target", class: "formula", "aria-invalid": Boolean(reply.problem), "aria-describedby": "target-check" }, state.options.target, type),
      h("div", { id: "target-check" }, verdict(reply)),
    ),
    !isUsual && !facts.states && ideas(facts, type),
  ];
}

function labelled(label, id, ...content) {
  return h("div.field", h("label", { for: id }, label), content);
}

function verdict(reply) {
  if (reply.problem) return unreadColumn(reply.problem) ?? problem(reply.problem, goTo);
  return h("p.help", { class: reply.answer && "good" }, reply.answer ? `${capital(reply.answer.words)}.` : "Checking…");
}

/** A round number near a value of the signal. */
function round(value, { low, high }) {
  const step = roundStep((high - low) / 40 || 1);
  return Number((Math.round(value / step) * step).toPrecision(6));
}

function firstValues(kind, { values, states }) {
  if (states) return [Object.keys(states)[0]];
  const upper = round(values.mean + (values.high - values.mean) / 6, values);
  const lower = round(values.mean - (values.mean - values.low) / 3, values);
  return { above: [upper], below: [lower], between: [lower, upper] }[kind] ?? [];
}

const signalIn = (facts) => (facts.signals.length > 1 ? named(facts.signal) : "x");
const decisionOn = (facts) => `mean(${signalIn(facts)}) >= ${round(facts.values.mean, facts.values)}`;

function ideas(facts, type) {
  const x = signalIn(facts);
  const ticks = facts.axis.ticks.map(([, label]) => label).filter((label) => /^[\d:.]+$/.test(label));
  const formulas = [
    [decisionOn(facts), "a yes or no"],
    ticks.length > 2 && [`mean(${x} @ ${ticks[0]}..${ticks[2]})`, "over a part of the period"],
    facts.alongside.length > 0 && [`auc(${x} * ${named(facts.alongside[0])})`, "a load"],
    [`max(${x}) - min(${x})`, "the range"],
    [`slope(${x})`, "the trend"],
    [`tmax(${x})`, "the time of the peak"],
  ];
  return h("ul.ideas", formulas.filter(Boolean).map(([formula, words]) =>
    h("li", h("button.link", { type: "button", onclick: () => type(formula) }, h("code", formula)), h("span", words))));
}

function otherTargets(replies) {
  const rows = Math.max(2, state.otherTargets.split("\n").length);
  const summary = ["Further figures from the same readings", replies.length > 0 && h("span.tag", `${replies.length} in use`)];
  if (replies.some((reply) => reply.problem)) state.open.targets = true;
  return fold("targets", summary, () => labelled("Further formulas, one to a line", "other-targets",
    h("textarea.formula", { id: "other-targets", rows, spellcheck: "false", value: state.otherTargets, oninput: (event) => set(state, "otherTargets", event.target.value) }),
    h("div", replies.map(verdict)),
  ));
}

/** One span has a box for each end. Several spans, or places, are written out. */
function hours(facts, times) {
  const allow = state.options.allow ?? "";
  const ends = allow ? allow.split("..") : ["", ""];
  if (facts.places.length || lines(allow).length > 1 || ends.length !== 2) return { help: "Spans such as 07:00..22:00, or places, one to a line." };
  const put = (at) => (typed) => set(state.options, "allow", ends.with(at, typed).join("..").replace(/^\.\.$/, ""));
  const example = (share) => times && `such as ${times.labels[0][Math.floor(share * times.times.length)].split("..")[0].replace(/^(\d\d):\d\d:\d\d$/, "$1:00")}`;
  const input = (props) => h("div.pair.span",
    textBox({ ...props, "aria-label": "Allowed times, from", placeholder: example(1 / 3) }, ends[0], put(0)),
    h("span", "to"),
    textBox({ ...props, id: `${props.id}-end`, "aria-label": "Allowed times, to", placeholder: example(3 / 4) }, ends[1], put(1)),
  );
  return { input, help: `Leave both empty if any time will do.${facts.time_unit ? ` Times are in ${facts.time_unit}.` : ""}` };
}

function yesAndNo({ units, spread: [, share] }) {
  const yes = Math.round(units * share);
  return [
    h("p.note", `The true answers of the pilot's ${count(units, "unit")}:`),
    h("div.histogram", h("div.shares", h("i", { style: `width: ${100 * share}%` })), h("div.row", h("b", `Yes: ${yes}`), h("span", `No: ${units - yes}`))),
  ];
}

function meaning(facts, reply, times, form) {
  if (reply.isWaiting) return h("div.placeholder", waiting("Working out the figure", reply));
  if (reply.problem) return h("div.placeholder", empty("No figure yet", "Once the formula is understood, this shows its value in your pilot."));
  const target = reply.answer;
  const box = frame("hours", facts.axis, target.profile, 170, { top: 10 });
  return [
    h("p.eyebrow", "You are asking for"),
    h("h2.large", { id: "target-words" }, capital(target.words), state.options.horizon && ` over ${state.options.horizon}`),
    h("div", target.spread && (target.is_yes_or_no ? yesAndNo(target) : [h("p.note", `Its ${state.options.horizon ? "value in the shorter records of" : "true value in"} the pilot's ${count(target.units, "unit")}:`), histogram(target)])),
    facts.times > 1 && !state.options.horizon && h("div", h("h3", "When a reading may be taken"), chart(box, { under: times && closedShade(box, times) }), legend(target.profile)),
    warnings("target-warnings", target.warnings, form.follow),
  ];
}
