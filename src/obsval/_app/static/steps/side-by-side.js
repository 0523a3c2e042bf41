// The protocols that are set beside the one on the chart, and whether their differences are real.

import { inOrder, isBarred, spotsOf } from "../board.js";
import { h } from "../dom.js";
import { goTo, textBox } from "../form.js";
import { button, problem, table, warnings } from "../parts.js";
import { ask } from "../server.js";
import { passing, refresh, set, state } from "../state.js";
import { brief, errorSize, r2, shortList, withUnit } from "../words.js";
import { compareRequest, design, recommended, spell } from "../work.js";

export const DECISION_FIGURES = { sensitivity: "Sensitivity", specificity: "Specificity", undecided: "Undecided" };
export const rate = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);

export function keep({ protocol, isTuned, isBest }, title) {
  if (state.kept.some((one) => one.protocol === protocol)) return;
  let number = 1;
  while (state.kept.some((one) => one.title === `Kept plan ${number}`)) number++;
  // Searched times that are scored again as fixed ones flatter as much as times tuned by hand.
  state.kept.push({ title: title ?? `Kept plan ${number}`, protocol, isTuned: Boolean(isTuned || isBest) });
  refresh();
}

/** The plan on the chart first, and then each other protocol once. */
export function rowsBeside(plan, even) {
  const best = recommended();
  const others = [
    best && { title: "Recommended", protocol: best.protocol, isBest: true },
    even && { title: "Even spacing", protocol: even, isEven: true },
    ...state.kept,
  ].filter(Boolean);
  const same = others.find((row) => row.protocol === plan.protocol);
  const shown = plan.readings.length ? [{ title: "Your plan", protocol: plan.protocol, isTuned: plan.isTuned, ...same, isShown: true }] : [];
  return [...shown, ...others].filter((row, at, all) => all.findIndex((one) => one.protocol === row.protocol) === at);
}

const labelsOf = (entry) => (entry.pace ? [] : entry.actions.map((action) => action.label));

/**
 * Whether `row` is better than `other` beyond chance, and whether that flatters it. Null if it cannot be tested.
 * It is from the design where that compared the two, since the design allows for its search.
 */
function difference(row, other, scores) {
  const found = design().answer;
  const inDesign = (one) => (one.isBest ? found.recommended : found?.protocols.find((entry) => spell(labelsOf(entry)) === one.protocol)?.name);
  const isOfDesign = (row.isBest || other.isBest) && inDesign(row) && inDesign(other);
  const names = [row, other].map((one) => (isOfDesign ? inDesign(one) : one.protocol));
  const pair = (isOfDesign ? found : scores).differences.find(({ a, b }) => names.includes(a) && names.includes(b));
  if (!pair) return null;
  const isBetter = pair.a === names[0];
  const winner = isBetter ? row : other;
  return { isReal: pair.distinguishable, isBetter, isFlattered: !isOfDesign && (winner.isTuned || winner.isBest) };
}

function verdict(row, other, scores) {
  const found = difference(row, other, scores);
  if (!found) return h("span.quiet", "Not compared");
  if (!found.isReal) return h("span.tag.grey", "No clear difference");
  const isTested = scores.protocols.every((one) => one.held_out);
  const how = isTested ? `beyond chance${found.isFlattered ? " *" : ""}` : "by the model";
  return h("span.tag", { class: found.isBetter ? "green" : "amber" }, `${found.isBetter ? "Better" : "Worse"}, ${how}`);
}

/** What the test says of the plan on the chart against even spacing, which may be less than the model expects. */
export function againstEven(rows, scores, target) {
  const even = rows.slice(1).find((row) => row.isEven);
  const held = even && scores?.protocols.find((one) => one.name === even.protocol)?.held_out;
  const found = held && difference(rows[0], even, scores);
  if (!found) return null;
  const words = !found.isReal ? "no clear difference" : `this plan is ${found.isBetter ? "better" : "worse"}`;
  return [`Even spacing has ${errorSize(held.rmse, target.is_share)}: `, h("b", { class: found.isReal && (found.isBetter ? "good" : "bad") }, words), "."];
}

function plainError({ rmse, low, high }, target) {
  const size = (error) => errorSize(error, target.is_share);
  return [size(rmse), h("span.quiet", ` (${size(low)} to ${size(high)})`)];
}

const withRange = (value, range) => [r2(value), range && h("span.quiet", ` (${r2(range[0])} to ${r2(range[1])})`)];

export function sideBySide(rows, scores, { facts, times, target, unit, edit }) {
  const entryOf = (row) => (row.isBest ? recommended() : scores.answer?.protocols.find((one) => one.name === row.protocol));
  const decisions = target.is_yes_or_no ? Object.keys(DECISION_FIGURES) : [];
  const cells = (row) => {
    const entry = entryOf(row);
    // One figure for the recommendation on the whole page: what its advice says to expect.
    const found = row.isBest ? design().answer.expected : entry?.held_out;
    const labels = entry ? labelsOf(entry) : row.protocol.replace(/^at:/, "").split(",");
    const canShow = !row.isShown && entry && labels.length > 0 && labels.every((label) => spotsOf(times).has(label));
    const isKept = state.kept.some((one) => one.protocol === row.protocol);
    const remove = () => set(state, "kept", state.kept.filter((one) => one.protocol !== row.protocol));
    const show = () => {
      if (rows[0].isShown && rows[0].isTuned) keep(rows[0]);
      if (row.isBest) set(state, "showsBest", true);
      else edit(labels, Boolean(row.isTuned));
    };
    const blank = h("span.quiet", entry ? "–" : "…");
    return [
      [h("b", row.title), row.isShown && h("span.tag", "on the chart")],
      h("span.times", entry?.pace ? `About ${Math.round(entry.cost)}, paced by ${entry.pace.signal}` : withUnit(shortList(labels.map(brief), 6), facts.time_unit),
        !entry?.pace && entry?.actions.some((action) => isBarred(times, action)) && h("span.tag.amber", "Breaks the allowed times")),
      found ? [errorSize(found.rmse, target.is_share), row.isTuned && " *"] : entry?.plain_error ? plainError(entry.plain_error, target) : blank,
      found ? withRange(found.r2, [found.low, found.high]) : entry ? [withRange(entry.model_value, entry.model_interval), h("span.tag", "by the model")] : blank,
      ...decisions.map((name) => (entry ? rate(entry.decision?.[name]) : blank)),
      row.isShown || !rows[0].isShown ? "" : scores.answer ? verdict(row, rows[0], scores.answer) : blank,
      h("div.actions",
        canShow && h("button.link", { type: "button", "aria-label": `Show ${row.title}`, onclick: show }, "Show"),
        isKept && h("button.link", { type: "button", "aria-label": `Remove ${row.title}`, onclick: remove }, "Remove"),
      ),
    ];
  };
  const header = ["Protocol", "Readings", unit ? `Error, ${unit}` : "Error", "R² (95% interval)", ...decisions.map((name) => DECISION_FIGURES[name]), "Against the first row", h("span.hidden", "Actions")];
  // The design has its own warnings, and none that scores its times as fixed ones applies.
  const said = design().answer?.warnings ?? facts.warnings;
  const isNew = (note) => !said.includes(note) && !(recommended() && note.includes(recommended().protocol));
  return h("div.card", { id: "side-by-side" },
    h("div.row", h("h2", "Side by side"), adder(facts, times)),
    problem(passing.refused?.text === state.typedProtocol ? passing.refused.problem : scores.problem, goTo),
    passing.moved && rows.some((row) => row.protocol === passing.moved.protocol) && h("p.caution", { role: "status" },
      `A reading can be scored only at one of the pilot's own times, so ${passing.moved.typed} is taken as ${passing.moved.read}.`),
    table(header, rows.map(cells), { class: "protocols" }),
    h("p.note", state.options.horizon ? "No pilot this short can test a protocol. Errors are of the readings' plain average, by the model."
      : rows.some((row) => entryOf(row)?.held_out === null) ? "What is marked “by the model” could not be tested on this pilot." : "Errors are of units that were left out of the fitting.",
      " R² is the share of the differences between units that the readings predict.",
      lowered(target),
      !state.options.horizon && (rows.some((row) => row.isTuned) || (rows.length > 2 && recommended())) && " A star marks what is optimistic, as the times were chosen on this pilot."),
    warnings("score-warnings", scores.answer?.warnings.filter(isNew), goTo),
  );
}

/** The search's own table, from which its differences are tested, can be more hopeful than its advice. */
function lowered(target) {
  const figures = (found) => `an error of ${errorSize(found.rmse, target.is_share)} and an R² of ${r2(found.r2)}`;
  const { expected } = design().answer ?? {};
  const own = recommended()?.held_out;
  return own && expected && figures(own) !== figures(expected) && ` The recommended row is what to expect on new units. Within the search, where its differences were tested, it had ${figures(own)}.`;
}

/** A typed protocol joins the others once it has been scored alone, so that a slip does not hide their scores. */
function adder({ alongside: [signal] }, times) {
  const text = state.typedProtocol.trim();
  const trial = passing.trying === text && text ? ask(compareRequest([text])) : {};
  if (trial.answer) {
    const labels = labelsOf(trial.answer.protocols[0]);
    const isTimes = /^at:/i.test(text);
    const protocol = isTimes && labels.every((label) => spotsOf(times).has(label)) ? spell(inOrder(times, labels)) : text;
    const bare = (some) => some.map((time) => time.trim().replace(/^0(?=\d)/, "")).toSorted().join();
    passing.moved = isTimes && bare(text.slice(3).split(",")) !== bare(labels) ? { typed: text, protocol, read: spell(labels) } : null;
    keep({ protocol }, isTimes ? undefined : text);
    state.typedProtocol = "";
  }
  if (trial.problem) passing.refused = { text: state.typedProtocol, problem: trial.problem };
  if (!trial.isWaiting) passing.trying = null;
  const onsubmit = (event) => {
    event.preventDefault();
    set(passing, "trying", text);
  };
  return h("form.adder", { onsubmit },
    textBox({ "aria-label": "Another protocol", placeholder: `Another, such as ${signal ? `paced:${signal}:12` : "even:6 or block:3"}` }, state.typedProtocol, (typed) => set(state, "typedProtocol", typed)),
    button(trial.isWaiting ? "Scoring…" : "Compare", null, { type: "submit", class: "small", disabled: !text || trial.isWaiting }),
  );
}
