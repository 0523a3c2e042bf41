// The controls for the library's options. A problem is shown beside the control that it names.

import { h } from "./dom.js";
import { button, empty, filePicker, fold, problem } from "./parts.js";
import { upload } from "./server.js";
import { focusSoon, passing, refresh, set, setup, state } from "./state.js";
import { fitted, lines, optionsIn, plain } from "./words.js";

export class Form {
  /**
   * `values` is where the typed values are kept. The step places the `usual` controls itself. The `rare` ones are
   * folded away until a message names them. `message` is what went wrong. It stands at the control that it names, or
   * whose entry it quotes, or else at `fallback`. `unset` is what a menu says while nothing is chosen, and `hints` are
   * the data's times for the examples.
   */
  constructor(id, values, { usual, rare, columns = [], message, fallback, unset, hints }) {
    Object.assign(this, { id, values, usual, columns, message, unset, hints });
    this.rare = rare.filter((name) => !usual.includes(name));
    const named = optionsIn(message).filter((name) => this.has(name));
    this.faulty = message && (named[0] ?? this.quoted(message) ?? fallback);
    // In an open fold, a control stays where it is being typed in.
    if (!state.open[id]) [this.faulty, ...named].filter(Boolean).forEach((name) => this.lift(name));
  }

  /** The control of which the message quotes the entry, or a part of it. Advice after the first sentence has examples. */
  quoted(message) {
    const [cause] = message.split(/\. (?=[A-Z])/);
    const entries = (name) => (typeof this.values[name] === "string" && setup.controls[name].kind !== "whole" ? lines(this.values[name]) : []);
    const pieces = (name) => entries(name).flatMap((entry) => [entry, ...entry.split(/\.\.|[,=@]|^at:/)]).map((piece) => piece.trim()).filter(Boolean);
    const isQuoted = (piece) => [`"${piece}"`, `time ${piece} `, `window ${piece} `].some((form) => cause.includes(form)) || message.includes(`\n  ${piece}\n`);
    return [...this.usual, ...this.rare].find((name) => pieces(name).some(isQuoted));
  }

  has(name) {
    return this.usual.includes(name) || this.rare.includes(name);
  }

  idOf(name) {
    return `${this.id}-${name}`;
  }

  isLifted(name) {
    return state.lifted.includes(this.idOf(name));
  }

  lift(name) {
    if (!this.isLifted(name)) state.lifted.push(this.idOf(name));
  }

  /** Answers a link in a message: a choice, a number, a condition or a switch is set, and the control gets the focus. */
  follow = (control, value) => {
    if (!this.has(control.name)) return goTo(control, value);
    if (isSettable(control, value)) this.values[control.name] = value;
    if (control.kind === "switch" && value === "True") this.values[control.name] = true;
    this.lift(control.name);
    focusSoon(this.idOf(control.name));
  };

  /** The message, if no control shows it. */
  otherProblem() {
    return !this.faulty && problem(this.message, this.follow);
  }

  /** What stands in the place of a result that the problem prevents. */
  obstacle(title) {
    const label = this.faulty && setup.controls[this.faulty].label;
    return label
      ? empty(title, `The message under “${label}” says what is in the way.`, button(`Go to “${label}”`, () => focusSoon(this.idOf(this.faulty))))
      : empty(title, "The message above the controls says what is in the way.");
  }

  /** With its label, its help and any problem. `input` replaces the usual kind of box. */
  field(name, { input, ...changes } = {}) {
    const control = { ...setup.controls[name], ...changes };
    const id = this.idOf(name);
    const isFaulty = this.faulty === name;
    const props = { id, "aria-describedby": `${id}-help`, "aria-invalid": isFaulty };
    const box = input ? input(props) : this.input(control, props);
    const label = h("label", { for: id }, control.label);
    return h("div.field", { key: name },
      control.kind === "switch" ? h("div.check", box, label) : [label, box],
      h("div", { id: `${id}-help` }, isFaulty ? problem(this.message, this.follow) : control.help && h("p.help", plain(setup.takes.read.includes(name) || name === "horizon" ? control.help : fitted(control.help, this.hints)))),
    );
  }

  input(control, props) {
    const value = this.values[control.name] ?? "";
    const put = (typed) => set(this.values, control.name, typed);
    if (control.kind === "switch") {
      return h("input", { ...props, type: "checkbox", checked: Boolean(value), onchange: (event) => put(event.target.checked) });
    }
    if (control.kind === "file") return fileBox(props.id, value, put);
    if (control.kind === "choice") {
      const others = Object.entries(control.choices).filter(([choice]) => choice !== control.default);
      return select(props, [["", control.default ? `${control.default} (default)` : (control.none ?? this.unset ?? "default")], ...others], value, put);
    }
    if (control.kind.startsWith("column") && this.columns.length) return this.columnBox(control, props, value, put);
    if (control.is_list) {
      const rows = Math.max(1, value.split("\n").length);
      return h("textarea", { ...props, rows, placeholder: control.placeholder ?? "One to a line", spellcheck: "false", value, oninput: (event) => put(event.target.value) });
    }
    return textBox({ ...props, placeholder: control.default, inputmode: control.kind === "whole" ? "numeric" : null }, value, put);
  }

  /** A menu of the table's columns. Where several may be chosen, each further one has a menu of its own. */
  columnBox(control, props, value, put) {
    const isOne = control.kind === "column" || this.columns.includes(value);
    const chosen = control.is_list ? lines(value) : isOne ? [value].filter(Boolean) : value.split(",").filter(Boolean);
    const names = [...new Set([...this.columns, ...chosen, ...(control.name === "covariate" ? ["duration"] : [])])].filter(Boolean);
    const choices = [["", control.none ?? this.unset ?? "none"], ...names.map((name) => [name, name])];
    const shown = passing.adding === props.id || !chosen.length ? [...chosen, ""] : chosen;
    const choose = (at) => (name) => {
      passing.adding = null;
      put([...new Set(shown.with(at, name))].filter(Boolean).join(control.is_list ? "\n" : ","));
    };
    const add = () => {
      passing.adding = props.id;
      focusSoon(`${props.id}-${chosen.length}`);
    };
    const propsAt = (at) => (at ? { id: `${props.id}-${at}`, "aria-label": `${control.label}, column ${at + 1}` } : props);
    return h("div.columns",
      h("div", shown.map((name, at) => select(propsAt(at), choices, name, choose(at)))),
      control.kind === "columns" && button("+", add, { class: "square", disabled: !shown.at(-1), "aria-label": `Add a column to ${control.label}`, title: "Add a column" }),
    );
  }

  /** The rare controls: those that were lifted, and the rest in a fold, by group. */
  more(summary) {
    const folded = Object.keys(setup.controls).filter((name) => this.rare.includes(name) && !this.isLifted(name));
    const groups = Map.groupBy(folded, (name) => setup.controls[name].group);
    const inUse = folded.filter((name) => this.values[name]).length;
    const lifted = state.lifted.map((id) => this.rare.find((name) => this.idOf(name) === id)).filter(Boolean);
    const group = ([title, names]) => h("fieldset", groups.size > 1 && h("legend", title), names.map((name) => this.field(name)));
    return [
      h("div.fields", lifted.map((name) => this.field(name))),
      folded.length > 0 && fold(this.id, [summary, inUse > 0 && h("span.tag", `${inUse} in use`)], () => [...groups].map(group)),
    ];
  }
}

const isSettable = (control, value) => Object.hasOwn(control.choices, value)
  || (["whole", "number"].includes(control.kind) && /^[\d.]+$/.test(value))
  || (control.name === "where" && /^[^=]+=./.test(value));

/** Open the step that holds a control of the data or the question. */
export function goTo(control, value) {
  const step = setup.takes.read.includes(control.name) ? "data" : "question";
  if (step === "question" && !setup.takes.design.includes(control.name)) return;
  const id = `${step}-${control.name}`;
  if (!state.lifted.includes(id)) state.lifted.push(id);
  if (isSettable(control, value)) state.options[control.name] = value;
  passing.focus = id;
  location.hash = step;
  refresh();
}

export function textBox(props, value, put) {
  return h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...props, value, oninput: (event) => put(event.target.value) });
}

/** `choices` are pairs of a value and its words. */
export function select(props, choices, value, put) {
  const options = choices.map(([choice, words]) => h("option", { value: choice }, words));
  return h("select", { ...props, value, onchange: (event) => put(event.target.value) }, options);
}

export function fileBox(id, file, put, multiple = false) {
  const take = async (files) => put((await upload(files, id)) ?? file);
  return h("div",
    h("div.row",
      file && h("b.name", file.name),
      file ? button("Remove", () => put(null), { id, class: "small" }) : filePicker(id, "Choose a file", take, { multiple, kind: "small" }),
    ),
    problem(passing[id]?.problem),
  );
}
