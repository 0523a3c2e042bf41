// The requests that follow from the data and the question, which several steps share.

import { ask, job, request } from "./server.js";
import { setup, state } from "./state.js";
import { lines } from "./words.js";

export const GOALS = { readings: "A number of readings", reach_error: "A precision", reach: "An R²", budget: "A budget" };
const HOURS = ["allow", "forbid"];
const USUAL_READINGS = "4";

export const targets = () => [state.options.target, ...lines(state.otherTargets)];

/** The data and the question, with only the goal that is chosen. */
function values() {
  const otherGoals = Object.keys(GOALS).filter((goal) => goal !== state.goal);
  return { ...state.options, ...Object.fromEntries(otherGoals.map((goal) => [goal, null])), target: targets() };
}

function onSource(task, takes, more = {}, settings = {}) {
  const ownBins = takes.includes("horizon") && state.options.horizon && state.options.grid === state.proposedGrid && { grid: null };
  return request(task, takes, { ...values(), ...ownBins, ...more }, { files: { source: state.source }, ...settings });
}

/** A call of one of the library's functions, of which `task` says what to show. */
export function analysisRequest(task, name, more, lane = "long") {
  return onSource(task, setup.takes[name], more, { lane, details: { function: name } });
}

export const tableRequest = () => onSource("table", ["sheet", "skip", "no_header", "decimal"]);
export const proposalRequest = () => onSource("propose", setup.takes.read);
export const readRequest = () => onSource("read", setup.takes.read);
export const targetRequest = (target) => onSource("target", [...setup.takes.read, "target"], { target });
export const precisionRequest = () => onSource("precision", [...setup.takes.read, "target", "reach_error"]);
// Only a horizon's times depend on the target.
export const searchTimesRequest = () => onSource("search_times", setup.takes.design, state.options.horizon ? {} : { target: null });
export const designRequest = () => analysisRequest("scores", "design");
export const compareRequest = (protocols) => analysisRequest("scores", "compare", { protocols }, "score");
export const design = () => job("design", designRequest());

// Requests that need one prepared study wait for each other in a queue that is named after it.
const queueOf = (name) => name + JSON.stringify(onSource("", setup.takes.prepare));

const askLive = (task, takes, more) => ask(onSource(task, [...setup.takes.prepare, ...takes], more, { lane: "live" }), queueOf("live"));

export const askTimes = () => askLive("study_times", HOURS);
export const askEven = (readings) => askLive("even", [...HOURS, "readings"], { readings: String(readings) });
export const askError = (protocol) => askLive("error", ["protocols"], { protocols: [protocol] });
/** Have the worker that scores prepare its study, while the other does. */
export const warmUp = () => ask(onSource("study_times", setup.takes.prepare, {}, { lane: "score" }), queueOf("score"));
export const askScores = (protocols) => ask(compareRequest(protocols), queueOf("score"));

export function askGains(readings) {
  return ask(onSource("gains", [...setup.takes.prepare, ...HOURS], {}, { lane: "score", details: { readings } }), queueOf("score"));
}

export const firstCount = () => (state.goal === "readings" && state.options.readings) || USUAL_READINGS;

/** A plan by hand belongs to these times and this number of readings. It outlasts a change of target. */
export const planBasis = () => JSON.stringify([onSource("", [...setup.takes.read, ...HOURS, "horizon"]), firstCount()]);

export const spell = (labels) => `at:${labels.join(",")}`;

/** The recommended protocol of a finished design: its entry in the result, and its readings. */
export function recommended() {
  const found = design().answer;
  const entry = found?.protocols.find((one) => one.name === found.recommended);
  if (!entry) return null;
  const labels = entry.pace ? [] : entry.actions.map((action) => action.label);
  return { ...entry, labels, protocol: entry.pace ? entry.name : spell(labels) };
}

/** The plan that was made by hand, if it still fits the question. */
export function ownPlan() {
  return state.plan?.basis === planBasis() ? state.plan : null;
}
