// The pieces that several steps share.

import { h } from "./dom.js";
import { fetchFile, save } from "./server.js";
import { passing, set, state } from "./state.js";
import { count, inPageWords, linked, plain } from "./words.js";

const SHOWN_WARNINGS = 2;

export function heading(title, lead, ...actions) {
  return h("div.heading", h("div", h("h1", { id: "title", tabindex: -1 }, title), lead && h("p.lead", lead)), h("div.actions", actions));
}

export function button(words, onclick, props = {}) {
  return h("button.button", { type: "button", onclick, ...props }, words);
}

export function next(words, step, isReady = true) {
  return button(`${words} →`, () => (location.hash = step), { class: "primary", disabled: !isReady });
}

export function empty(title, text, ...actions) {
  return h("div.empty", h("h2", title), text && h("p", text), h("div.actions", actions));
}

export function problem(message, follow) {
  // A fault of syntax ends in two lines: the formula, and a mark under the place.
  const [, cause = message, formula, before] = /^([^]*)\n {2}(.*)\n {2}( *)\^+$/.exec(message ?? "") ?? [];
  const at = before?.length;
  return message && h("p.problem", { role: "alert" }, linked(cause, follow),
    formula && h("code", formula.slice(0, at), h("mark", formula[at] ?? "\u00a0"), formula.slice(at + 1)));
}

/** A bar for work under way, with a button to stop it if it has `cancel`. */
export function waiting(words, { progress, notice, seconds, cancel } = {}) {
  const [stage, done, total] = progress || [];
  const facts = [total && `${stage}: ${done} of ${total}`, seconds >= 2 && `${Math.round(seconds)} s`].filter(Boolean);
  return h("div.waiting", { role: "status" },
    h("div.row", h("div", h("b", words), h("span.quiet", facts.join(" · "))), cancel && button("Cancel", cancel, { class: "small" })),
    h("div.bar", { class: !done && "unknown" }, h("i", { style: done ? `width: ${(100 * done) / total}%` : null })),
    h("p.note", notice && plain(notice)),
  );
}

export function fold(id, summary, content) {
  const toggle = (event) => {
    event.preventDefault();
    set(state.open, id, !state.open[id]);
  };
  return h("details.fold", { open: Boolean(state.open[id]) }, h("summary", { onclick: toggle }, summary), state.open[id] && h("div.folded", content()));
}

export function warnings(id, notes, follow) {
  if (!notes?.length) return null;
  const list = (some) => h("ul", some.map((note) => h("li", linked(note, follow))));
  const rest = notes.slice(SHOWN_WARNINGS);
  return h("div.warnings", list(notes.slice(0, SHOWN_WARNINGS)), rest.length > 0 && fold(id, count(rest.length, "more warning"), () => list(rest)));
}

/** Radio buttons that look like one switch. `choices` holds the words for each value. */
export function switcher(name, label, choices, chosen, choose) {
  return h("div.switcher", { role: "radiogroup", "aria-label": label }, Object.entries(choices).map(([value, words]) =>
    h("label", h("input", { type: "radio", name, checked: value === chosen, onchange: () => choose(value) }), h("span", words))));
}

export function table(header, rows, props = {}) {
  return h("div.scroll", { tabindex: 0, ...props }, h("table",
    h("thead", h("tr", header.map((cell) => h("th", { scope: "col" }, cell)))),
    h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell))))),
  ));
}

/** A button that opens the browser's choice of files. */
export function filePicker(id, words, take, { multiple = false, kind = "" } = {}) {
  const onchange = ({ target }) => {
    const files = [...target.files];
    target.value = "";
    if (files.length) take(files);
  };
  return h("label.button", { class: kind }, words, h("input.hidden", { id, type: "file", multiple, onchange }));
}

/** The files that were dropped. A folder stands for the files that lie directly in it. */
async function dropped({ files, items }) {
  const folder = items.length === 1 && items[0].webkitGetAsEntry();
  if (!folder?.isDirectory) return [...files];
  const reader = folder.createReader();
  const entries = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) entries.push(...some);
  const inside = entries.filter((entry) => entry.isFile && !entry.name.startsWith("."));
  return Promise.all(inside.map((entry) => new Promise((resolve, reject) => entry.file(resolve, reject))));
}

export function dropZone(id, title, text, take, { multiple = true, words = "Choose files", kind = "primary" } = {}) {
  const mark = (isOver) => (event) => {
    event.preventDefault();
    if (passing.over !== (isOver && id)) set(passing, "over", isOver && id);
  };
  const ondrop = async (event) => {
    mark(false)(event);
    const files = await dropped(event.dataTransfer);
    if (files.length) take(multiple ? files : files.slice(0, 1));
  };
  return h("div.drop", { class: passing.over === id && "over", ondragover: mark(true), ondragleave: mark(false), ondrop },
    h("h2", title),
    h("p", text),
    passing[id]?.isWaiting ? waiting("Opening", passing[id]) : filePicker(id, words, take, { multiple, kind }),
    problem(passing[id]?.problem),
  );
}

/** A button that saves one of an analysis's files: its report, its protocol or its estimates. */
export function download(words, asked, kind, name, props = {}) {
  const file = fileRequest(asked, kind);
  const place = JSON.stringify(file);
  const making = passing[place];
  return h("div.download",
    making?.isWaiting ? waiting("Writing", making) : button(words, async () => save(await fetchFile(file, name, place)), props),
    problem(making?.problem),
  );
}

export function fileRequest(asked, kind) {
  return { ...asked, task: "file", lane: "long", details: { ...asked.details, kind } };
}

/** The command and the Python that give the same numbers. */
export function code(id, answer) {
  const text = answer[state.code];
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    set(passing, "copied", text);
  };
  return h("div.code",
    h("div.row",
      switcher(`${id}-code`, "Language", { command: "Command", python: "Python" }, state.code, (value) => set(state, "code", value)),
      button(passing.copied === text ? "Copied" : "Copy", copy, { class: "small" }),
    ),
    h("pre", { id: `${id}-code`, tabindex: 0 }, text),
  );
}

/** A result as the library itself lays it out. Its template escapes every name. */
export function libraryPage(html) {
  const made = (node) => {
    node.innerHTML = html;
    const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const text = walker.currentNode;
      text.data = text.data.includes("`") ? plain(text.data) : inPageWords(text.data);
    }
  };
  return h("div.result", { key: html, made });
}

/** What a page or a report must say if some of these protocols were chosen by their scores. Null if none was. */
export function optimism(protocols) {
  const tuned = protocols.filter((one) => one.isTuned).map((one) => one.protocol);
  if (!tuned.length) return null;
  const which = protocols.length > 1 ? `The times of ${tuned.join(" and ")}` : "These times";
  return `${which} were tuned on this pilot, so their figures are optimistic. The same units served to choose them and to score them, and new units will probably do worse. Check the protocol on new data before you rely on these figures.`;
}

/** The library cannot know how times were chosen, so the page hands its caution to the report. */
export function downloadReport(asked, name, caution, props) {
  return download("Download the report", { ...asked, details: { ...asked.details, caution: caution ?? "" } }, "report", name, props);
}

/** The page of an analysis, with its report and its code. */
export function analysis(id, asked, answer, { action, caution } = {}) {
  return h("div.card",
    caution && h("p.caution.first", caution),
    libraryPage(answer.html),
    h("div.actions.footer", action, downloadReport(asked, `${id}.html`, caution)),
    fold(`${id}-again`, "Get the same numbers without the app", () => code(id, answer)),
  );
}
