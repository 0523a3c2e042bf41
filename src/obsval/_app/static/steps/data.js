// The first step: a file, its columns, and what was understood of it.

import { chart, frame, legend } from "../chart.js";
import { h } from "../dom.js";
import { Form, select, textBox } from "../form.js";
import { button, dropZone, fold, heading, next, table, waiting, warnings } from "../parts.js";
import { ask, upload } from "../server.js";
import { focusSoon, fresh, passing, refresh, set, setup, state } from "../state.js";
import { amount, count, shortList } from "../words.js";
import { proposalRequest, readRequest, tableRequest } from "../work.js";

const USUAL = ["unit", "time", "value", "period"];
const PERIODS = { "": "Each whole series", day: "A day", week: "A week", month: "A month", year: "A year" };
const OTHER_PERIOD = "other";
const TIME_UNITS = { s: "seconds", min: "minutes", h: "hours", d: "days", w: "weeks" };
const NO_TIME = "Choose the column for `time=`. If the rows have no times, set `step=`. If the headers are the times, leave `value=` empty.";

export function dataStep() {
  return state.source ? reading() : welcome();
}

function begin(source, options = null) {
  if (!source) return;
  passing.hasPlainTimes = false;
  Object.assign(state, fresh(), { source, isProposed: Boolean(options) });
  adopt(options ?? {});
  focusSoon("title");
}

function adopt(options) {
  for (const [name, value] of Object.entries(options)) {
    if (!value || (state.options[name] && setup.takes.read.includes(name))) continue;
    state.options[name] = value;
    if (setup.takes.read.includes(name)) state.lifted.push(`data-${name}`);
  }
}

async function openExample(name, { reading: options, question }) {
  set(passing, "source", { isWaiting: true });
  const content = await fetch(`examples/${name}`).then((response) => response.blob(), () => "");
  const source = await upload([new File([content], `simulated-${name}.csv`)], "source");
  begin(source && { ...source, example: name }, { ...options, ...question });
}

function welcome() {
  const example = ([name, one]) => h("button.example", { type: "button", onclick: () => openExample(name, one) }, h("b", one.title), h("span", one.about));
  return [
    h("div.welcome",
      h("h1", { id: "title", tabindex: -1 }, "Decide when to measure"),
      h("p.lead", "Start from a pilot: whole records of some people, days or years. obsval finds the few readings that best stand for the whole, and says how close they come."),
    ),
    dropZone("source", "Drop your pilot here", "One table, or a folder with a file for each person or station. CSV, Excel, Parquet, SAS, SPSS, Stata, EDF and WFDB are read.", async (files) => begin(await upload(files, "source"))),
    h("h2.section", "Or try a simulated example"),
    h("div.examples", Object.entries(setup.examples).map(example)),
    h("p.aside", "Have a saved protocol already? ", h("a", { href: "#use" }, "Use it on new readings.")),
  ];
}

function reading() {
  const rows = ask(tableRequest());
  // A table that opens only with another sheet or first line gets its proposal then.
  if (!state.isProposed && !rows.isWaiting) {
    const proposal = rows.problem ? {} : ask(proposalRequest());
    if (proposal.answer || proposal.problem) {
      state.proposedGrid = !state.options.grid && proposal.answer?.grid;
      adopt(proposal.answer ?? {});
      state.isProposed = true;
    }
  }
  const read = state.isProposed ? ask(readRequest()) : rows.problem ? rows : { isWaiting: true };
  if (rows.answer) passing.columns = { [state.source.key]: rows.answer.columns };
  const columns = passing.columns?.[state.source.key];
  const isTable = columns?.length !== 0;
  if (read.answer) passing.hasPlainTimes = read.answer.has_plain_times;
  const asksUnit = isTable && Boolean(passing.hasPlainTimes || state.options.time_unit);
  const lacksTime = read.problem?.startsWith("`value=` does not apply to a wide table");
  const usual = isTable ? [...USUAL, "measured_in", ...(asksUnit ? ["time_unit"] : [])] : ["period"];
  const form = new Form("data", state.options, { usual, rare: setup.takes.read, columns, message: lacksTime ? NO_TIME : read.problem });
  // A title that was taken for the header shows as a fault in the columns.
  if (isTable && (rows.problem || lacksTime || ["unit", "time", "value"].includes(form.faulty))) form.lift("skip");
  const other = () => {
    Object.assign(state, fresh());
    refresh();
  };
  const lead = state.source.example ? "These data are simulated. They are not of real people or places." : "Check the columns and the period against the curves.";
  return [
    heading(state.source.name, lead, button("Choose other data", other), next("Ask a question", "question", Boolean(read.answer))),
    h("div.split",
      h("div.card.fields",
        h("h2", "How to read it"),
        form.otherProblem(),
        isTable ? h("div.fields", form.field("unit", { none: state.source.count > 1 ? "each file is one" : "none" }), form.field("time"), form.field("value"))
          : h("p.help", "These files state their own times and states, so there are no columns to choose."),
        asksUnit && form.field("time_unit", { input: (props) => timeUnitBox(props, read.answer?.time_unit) }),
        form.field("period", { input: periodBox }),
        isTable && form.field("measured_in", { placeholder: read.answer?.measured_in || "such as mg/dL" }),
        form.more("More reading options"),
      ),
      h("div.stack.sticky", h("div.card", understood(read, form, other)), rows.answer?.count > 0 && preview(rows.answer)),
    ),
  ];
}

function timeUnitBox(props, known) {
  const typed = state.options.time_unit ?? "";
  const choices = { "": known && !typed ? `${known}, as the file says` : "not stated", ...(typed && { [typed]: typed }), ...TIME_UNITS };
  return select(props, Object.entries(choices), typed, (unit) => set(state.options, "time_unit", unit));
}

function periodBox(props) {
  const period = state.options.period ?? "";
  const isOther = passing.isOtherPeriod || !Object.hasOwn(PERIODS, period);
  const choose = (choice) => {
    passing.isOtherPeriod = choice === OTHER_PERIOD;
    if (state.options.grid === state.proposedGrid) state.options.grid = "";
    set(state.options, "period", choice === OTHER_PERIOD ? "14d" : choice);
  };
  const type = (typed) => {
    passing.isOtherPeriod = true;
    set(state.options, "period", typed);
  };
  return h("div.pair",
    select(props, [...Object.entries(PERIODS), [OTHER_PERIOD, "Another length"]], isOther ? OTHER_PERIOD : period, choose),
    isOther && textBox({ "aria-label": "Length of the period" }, period, type),
  );
}

function understood(read, form, cancel) {
  if (read.isWaiting) return h("div.placeholder", waiting("Reading the data", { ...read, cancel: read.seconds > 2 && cancel }));
  if (read.problem) return h("div.placeholder", form.obstacle("The data cannot be read yet"));
  const facts = read.answer;
  const fact = (figure, words) => h("div", h("b", figure), h("span", words));
  const number = (value) => value.toLocaleString("en-US");
  const values = facts.values
    ? `The values run from ${amount(facts.values.low)} to ${`${amount(facts.values.high)} ${facts.measured_in}`.trim()}, with a mean of ${amount(facts.values.mean)}.`
    : `The states are ${shortList(Object.entries(facts.states).map(([name, share]) => `${name} (${amount(share, true)})`))}.`;
  // The coverage is of the span that was read, which for a sparse table is not the grid.
  const isSparse = Boolean(state.options.outcome) && facts.profile.lines[0].includes(null);
  const leftOut = () => [
    table(["Unit", "Why"], facts.left_out.map((one) => [one.unit, one.reason]), { class: "tall" }),
    facts.left_out_count > facts.left_out.length && h("p.note", `These are the first ${facts.left_out.length}.`),
  ];
  return [
    h("div.facts", { id: "facts" },
      fact(number(facts.units), facts.units === 1 ? "unit" : "units"),
      fact(number(facts.subjects), facts.subjects === 1 ? "subject" : "subjects"),
      facts.places.length > 0 && fact(number(facts.places.length), "places"),
      fact(number(facts.times), isSparse ? "times on the grid" : facts.times === 1 ? "time in each" : "times in each"),
      !isSparse && fact(`${Math.round(100 * facts.coverage)}%`, "observed"),
      fact(number(facts.left_out_count), "left out"),
    ),
    facts.times > 1 && h("div", chart(frame("profile", facts.axis, facts.profile, 220, { top: 10 })), legend(facts.profile)),
    h("p.note", `${values} Layout: ${facts.layout}. Span: ${facts.span}.`, facts.step && ` Step: ${facts.step}.`),
    warnings("data-warnings", facts.warnings, form.follow),
    facts.left_out_count > 0 && fold("left-out", "Who was left out, and why", leftOut),
  ];
}

function preview({ name, columns, rows, count: total }) {
  const roles = (column) => [...USUAL, "start", "end", "place", "subject", "outcome", "alongside"]
    .filter((option) => state.options[option] === column || state.options[option]?.split(/[,\n]/).includes(column))
    .map((option) => h("span.tag", setup.controls[option].label));
  const header = columns.slice(0, rows[0].length).map((column) => [column, roles(column)]);
  return h("div.card",
    h("div.row", h("h2", "The first rows"), h("span.quiet", `${name} has ${count(total, "row")}`)),
    table(header, rows, { class: "cells" }),
  );
}
