// Numbers as the command prints them, and the library's sentences in the page's words.

import { h } from "./dom.js";
import { setup } from "./state.js";

const OPTION = /`([a-z_]+)(?:=([^`]*)|\(\))`/g;
// Where the library names a command, the page names the step that does the same.
const STEPS_FOR_COMMANDS = [
  [/give the file to compare[^.]*\./, "open this file under “Data”. “Plan” then scores the same times anew or finds better ones, and “Take away” saves the result."],
  [/give it alone to compare, and save that result/, "show it on the chart, and choose “Your own plan” under “Take away”"],
  [/\bpilot-size says/, "“Size of a pilot”, under “Study”, says"],
  [/\buse check\b/, "choose “Check it on new data” under “Use”"],
  [/\buse compare\b/, "use “Plan”"],
  [/ or an assumed model, compare gives it/, ", “Plan” gives it"],
  [/^identify (?=needs|takes)/, "This analysis "],
  [/: check needs/, ": a check needs"],
  [/\bobsval predict\b/g, "the step “Use”"],
  [/ as inspect does/, " as the warnings do"],
  [/, or design with `/, ", or set `"],
  [/Give a bare number in the data's own unit\./, "Give a bare number, or set `time_unit=`."],
  [/`save\(\)` writes the equation/, "“Download the protocol” saves the equation"],
  [/worse than in the table, because/, "worse than its score within the search, because"],
];

export const inPageWords = (text) => STEPS_FOR_COMMANDS.reduce((so, [command, step]) => so.replace(command, step), text);

/** A figure to three digits of `scale`, or a share in per cent. */
export function amount(value, isShare = false, scale = value) {
  const size = Math.abs(scale) || 1;
  if (isShare) return `${(100 * value).toFixed(size >= 0.005 ? 1 : 2)}%`;
  if (size <= 1e-5 || size >= 1e12) return value.toPrecision(3);
  const digits = Math.max(0, 2 - Math.floor(Math.log10(size)));
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** The error of a share is in percentage points, which go without the sign. */
export const errorSize = (value, isShare) => amount(value, isShare).replace("%", "");
export const r2 = (value) => value.toFixed(value >= 0.9995 && value < 0.99995 ? 4 : 3);
export const count = (number, noun) => `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const lines = (text) => (text ?? "").split("\n").map((line) => line.trim()).filter(Boolean);
export const brief = (label) => label.replace(/(\dd)\+00:00$/, "$1");
export const shortList = (items, most = 8) => (items.length > most ? [...items.slice(0, most - 2), "…", items.at(-1)] : items).join(", ");

export const named = (signal) => (/^[A-Za-z_]\w*$/.test(signal) ? signal : `[${signal}]`);
export const withUnit = (text, unit) => `${text} ${unit ?? ""}`.trim();

/** The examples in a control's help are written for a day of clock times. This gives them in the data's own times. */
export function fitted(help, { times, duration, place, signal } = {}) {
  const placed = help.replace(/(?<=at:|\d,)(?=\d\d:\d\d)/g, () => (place ? `${place}@` : "")).replace(/\bx@/g, () => `${signal || "x"}@`);
  if (!times) return placed;
  return placed
    .replace(/(\d\d):\d\d\.\.(\d\d):\d\d/g, (span, from, to) => (from > to ? `${from - 6}:00..${from}:00` : span))
    .replace(/\b(\d\d):\d\d\b|\b\d+(?:h|min)\b/g, (_, hour) => (hour ? times[Number(hour)] : duration));
}

/** The options that a message names, in their order. */
export function optionsIn(message) {
  return [...(message ?? "").matchAll(OPTION)].map((match) => match[1]).filter((name) => Object.hasOwn(setup.controls, name));
}

/** A message in parts: text, and the options that it names. A sentence about what the page lacks is left out. */
function parts(message) {
  const isOfPage = (sentence) => !sentence.match(OPTION) || optionsIn(sentence).length;
  const sentences = inPageWords(message).split(/(?<=\.) (?=[A-Z`])/);
  const text = (sentences.some(isOfPage) ? sentences.filter(isOfPage) : sentences)
    .join(" ")
    .replace(/(?<=\b[Pp]ass `\w+=`) with /g, " to ")
    .replace(/\b([Pp])ass (?=[^.`]* to `)([^.`]*) to `/g, (_, p, what) => `${p === "P" ? "Give" : "give"} ${what} under \``)
    .replace(/\b([Pp])ass\b(?= (?:`|both|only|an?\b|another))/g, (_, p) => (p === "P" ? "Set" : "set"));
  const found = [];
  let end = 0;
  for (const match of text.matchAll(OPTION)) {
    const control = Object.hasOwn(setup.controls, match[1]) ? setup.controls[match[1]] : null;
    const value = (match[2] ?? "").replace(/^(['"])(.*)\1$/, "$2");
    const label = control?.label ?? match[1].replaceAll("_", " ");
    found.push(text.slice(end, match.index), { control, value, words: value && value !== "True" ? `${label}: ${control && Object.hasOwn(control.choices, value) ? control.choices[value] : value}` : label });
    end = match.index + match[0].length;
  }
  return [...found, text.slice(end)];
}

/** Advice about protocols that the user never had to name. */
export function withoutNotation(advice) {
  return advice.replace(/\beven:\d+( \(adapted\))?/g, "even spacing").replace(/\bpaced:([^:\s]+):\d+( \(adapted\))?/g, "pacing by $1").replace(/\bblock:\d+( \(adapted\))?/g, "one block of readings");
}

export function plain(message) {
  return parts(message).map((part) => (part.words ? `“${part.words}”` : part)).join("");
}

/** With each option as a link, which `follow(control, value)` answers. */
export function linked(message, follow) {
  return parts(message).map((part) => {
    if (!part.words) return part;
    if (!part.control || !follow) return `“${part.words}”`;
    return h("button.link", { type: "button", onclick: () => follow(part.control, part.value) }, part.words);
  });
}
