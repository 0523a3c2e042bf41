// What the user has entered. It lives in the tab's own storage, so a reload keeps it and another tab never sees it.
// Results are no part of it: the page asks for them by their inputs.

const STORED = `obsval ${location.pathname}`;

/** What the server says once: the controls, the examples, and any source that the command named. */
export const setup = await (await fetch("setup")).json();

export function fresh() {
  return {
    source: null, // { key, name }
    isProposed: false, // whether the columns have been proposed
    proposedGrid: null, // the number of bins that was proposed, which suits a day only
    options: { target: "mean", readings: "4" }, // of the data and the question, as typed
    goal: "readings",
    otherTargets: "",
    isOwnFormula: false,
    plan: null, // the readings that were placed by hand
    showsBest: false, // whether the chart shows the recommended plan in its place
    kept: [],
    typedProtocol: "",
    takeAway: "design",
    study: "trial",
    trial: {},
    pilot: { resolution: "0.05" },
    identify: {},
    equation: {},
    started: {}, // for each long analysis, the request that its button made
    open: {}, // the folded parts that are open
    lifted: [], // rare controls that are shown with the usual ones
  };
}

export function freshUse() {
  return { protocol: null, how: "one", boxes: {}, readings: null, dense: null, predict: {}, check: {} };
}

function first() {
  const made = { ...fresh(), use: freshUse(), code: "command" };
  if (setup.start) {
    made.source = setup.start.source;
    made.isProposed = ["time", "value", "start", "place_columns"].some((name) => name in setup.start.options);
    made.lifted = Object.keys(setup.start.options).map((name) => `data-${name}`);
    Object.assign(made.options, setup.start.options);
  }
  return made;
}

export const state = JSON.parse(sessionStorage.getItem(STORED)) ?? first();

/** What a reload may forget, such as a drag or an upload that is under way. */
export const passing = {};

let draw = () => {};
let isDue = false;

export function drawWith(drawer) {
  draw = drawer;
  refresh();
}

/** Store the state and draw the page, once, after all the changes of this moment. */
export function refresh() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
    sessionStorage.setItem(STORED, JSON.stringify(state));
  });
}

export function set(owner, name, value) {
  owner[name] = value;
  refresh();
}

/** Move the focus to an element, once it has been drawn. */
export function focusSoon(id) {
  refresh();
  queueMicrotask(() => document.getElementById(id)?.focus());
}
