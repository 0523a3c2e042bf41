// The last step: a saved protocol on new readings, or checked on new whole records.

import { h } from "../dom.js";
import { Form, select, textBox } from "../form.js";
import { analysis, button, download, dropZone, empty, fileRequest, heading, problem, switcher, waiting, warnings } from "../parts.js";
import { ask, fetchFile, request, upload } from "../server.js";
import { freshUse, passing, set, setup, state } from "../state.js";
import { amount, capital, count, optionsIn, shortList, withUnit } from "../words.js";
import { design, designRequest } from "../work.js";

const WAYS = { one: "Type one unit's readings", predict: "Upload readings", check: "Check it on new data" };
const UPLOADS = {
  predict: { file: "readings", title: "Drop the new readings here", text: "A table laid out like the pilot's, or one with a column for each time.", usual: ["within", "as_taken"] },
  check: { file: "dense", title: "Drop whole records here", text: "Records of new units, laid out like the pilot's. Nothing is refitted, so this shows whether the protocol holds for them.", usual: ["tolerance"] },
};

function open(protocol) {
  if (protocol) set(state, "use", { ...freshUse(), protocol });
}

/** Save the protocol of an analysis, and open that file, as if it had been downloaded. */
export async function openPlan(asked) {
  const file = await fetchFile(fileRequest(asked, "protocol"), "protocol.json", "opening");
  if (!file) return;
  open(await upload([file], "opening"));
  location.hash = "use";
}

export function useStep() {
  const { protocol } = state.use;
  const saved = protocol ? ask(request("protocol", [], {}, { files: { protocol } })) : {};
  if (!saved.answer) return opener(saved);
  const { targets, labels } = saved.answer;
  // A protocol that reads stretches of a record, or a signal alongside, takes more than can be typed.
  const ways = Object.fromEntries(Object.entries(WAYS).filter(([way]) => way !== "one" || saved.answer.boxes.length));
  const how = state.use.how in ways ? state.use.how : "predict";
  const when = saved.answer.boxes.length ? `, from ${count(labels.length, "reading")} at ${withUnit(shortList(labels), saved.answer.time_unit)}` : "";
  return [
    heading("Use the protocol", `${protocol.name} estimates ${targets.map((one) => one.words).join(" and ")}${when}.`, button("Open another", () => set(state, "use", freshUse()))),
    switcher("how", "What to do", ways, how, (way) => set(state.use, "how", way)),
    how === "one" ? oneUnit(saved.answer) : manyUnits(how, saved.answer),
  ];
}

function opener(saved) {
  const take = async (files) => open(await upload(files, "protocol"));
  const hasPlan = state.source && design().answer;
  const busy = [saved, passing.opening].find((reply) => reply?.isWaiting);
  return [
    heading("Use a protocol", "Turn new readings into estimates with intervals, or check that a protocol holds on new data.",
      hasPlan && button("Use the recommended plan", () => openPlan(designRequest()), { class: "primary" })),
    problem(saved.problem ?? passing.opening?.problem),
    busy ? h("div.card.placeholder", waiting("Opening the protocol", busy))
      : dropZone("protocol", "Drop a saved protocol here", "It is the file protocol.json, from “Take away” or from the command.", take, { multiple: false, words: "Choose the file", kind: hasPlan ? "" : "primary" }),
  ];
}

function oneUnit({ targets, boxes, states, covariates, measured_in: units }) {
  const typed = state.use.boxes;
  const readings = boxes.map((_, at) => typed[`reading-${at}`] ?? "");
  const details = { readings, covariates: covariates.map((_, at) => typed[`covariate-${at}`] ?? "") };
  const reply = readings.some((text) => text.trim()) ? ask(request("estimate", [], {}, { files: { protocol: state.use.protocol }, details })) : {};
  const box = (id, label, levels) => {
    const put = (value) => set(typed, id, value);
    const value = typed[id] ?? "";
    return h("div.field", h("label", { for: id }, label),
      levels ? select({ id }, [["", "unknown"], ...levels.map((level) => [level, level])], value, put) : textBox({ id, inputmode: "decimal" }, value, put));
  };
  return h("div.split", { key: "one" },
    h("div.card.fields",
      h("h2", units.length === 1 && units[0] ? `The readings, in ${units[0]}` : "The readings"),
      h("div.boxes", boxes.map((label, at) => box(`reading-${at}`, label, states)), covariates.map((one, at) => box(`covariate-${at}`, one.name, one.levels))),
      problem(reply.problem) ?? h("p.help", "Leave a missed reading empty."),
    ),
    h("div.card", { "aria-live": "polite" }, reply.answer ? estimates(reply.answer, targets) : h("div.placeholder",
      reply.isWaiting ? waiting("Estimating", reply) : empty("No estimate yet", "It appears here as you type the readings."))),
  );
}

function estimates(answer, targets) {
  const one = ({ estimate, low, high, decision }, at) => {
    const size = (value) => amount(value, targets[at].is_share, (high - low) / 2 || estimate);
    const [big, small] = decision
      ? [capital(decision), ["The probability of yes is ", h("b", { id: `probability-${at}` }, amount(estimate, true, 1)), "."]]
      : [size(estimate), ["The 95% interval is ", h("b", { id: `interval-${at}` }, `${size(low)} to ${size(high)}`), "."]];
    return h("section.estimate",
      h("p.eyebrow", capital(targets[at].words)),
      h("p.big", h("b", { id: `estimate-${at}` }, big), h("span", !decision && targets[at].measured_in)),
      h("p", small),
    );
  };
  return [
    Object.values(answer.estimates).map(one),
    h("p.note",
      answer.decision ? `The answer is yes or no once it is ${Math.round(100 * answer.certainty)}% sure, for units like the pilot's.` : "For units like the pilot's, about 19 intervals in 20 hold the true value.",
      answer.missed > 0 && ` This allows for ${count(answer.missed, "missed reading")}.`),
    warnings("estimate-warnings", answer.warnings.filter((note) => !optionsIn(note).includes("within"))),
  ];
}

function manyUnits(name, { alongside, hints }) {
  const { file, title, text, usual } = UPLOADS[name];
  const source = state.use[file];
  const needs = alongside.length > 0 && `The table must also hold ${alongside.join(" and ")} for the whole period, and not only at the readings.`;
  if (!source) return dropZone(file, title, needs ? ["A table laid out like the pilot's. ", name === "check" && "Nothing is refitted. ", h("b", needs)] : text, async (files) => set(state.use, file, await upload(files, file)));
  const values = state.use[name];
  const asked = request("page", setup.takes[name], values, { lane: "long", files: { protocol: state.use.protocol, [file]: source }, details: { function: name } });
  const reply = ask(asked);
  const columns = ask(request("table", [], {}, { files: { source } })).answer?.columns;
  const shown = usual.filter((option) => setup.takes[name].includes(option));
  const form = new Form(name, values, { usual: shown, rare: setup.takes[name], columns, message: reply.problem, unset: "as in the pilot", hints });
  const remove = () => set(state.use, file, null);
  const estimatesFile = name === "predict" && download("Download the estimates", asked, "estimates", "estimates.csv", { class: "primary" });
  return h("div.split.wide", { key: name },
    h("div.card.fields",
      h("div.row", h("h2.name", source.name), button("Change", remove, { class: "small" })),
      needs && h("p.help", needs),
      form.otherProblem(),
      shown.map((option) => form.field(option)),
      form.more("If it is laid out unlike the pilot"),
    ),
    reply.answer ? analysis(name, asked, reply.answer, { action: estimatesFile }) : h("div.card.placeholder",
      reply.isWaiting ? waiting("Working", { ...reply, cancel: remove }) : form.obstacle("No answer yet")),
  );
}
