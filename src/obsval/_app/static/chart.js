// The pilot's profile over time, and the shading and rails that the steps add to it.

import { h } from "./dom.js";
import { refresh } from "./state.js";
import { amount } from "./words.js";

const widths = new Map();
const observer = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (contentRect.width) widths.set(target.id, Math.round(contentRect.width));
    else observer.unobserve(target);
  }
  requestAnimationFrame(refresh);
});

/** Charts are drawn in the screen's own pixels, so that their text keeps its size. */
export function watchCharts() {
  for (const node of document.querySelectorAll(".chart")) {
    if (!node.isWatched) observer.observe(node);
    node.isWatched = true;
  }
}

/** Where the profile lies in its chart, and the scales from times and values to pixels. */
export function frame(id, axis, profile, height, { left = 52, top = 26 } = {}) {
  const width = widths.get(id) ?? 720;
  const right = width - 22;
  const bottom = top + height;
  const [low, high] = valueRange(profile);
  return {
    id, axis, profile, width, left, right, top, bottom, low, high,
    x: (time) => left + ((time - axis.start) / (axis.end - axis.start)) * (right - left),
    y: (value) => bottom - ((value - low) / (high - low)) * height,
  };
}

function valueRange({ lines, is_state }) {
  const values = lines.flat().filter((value) => value !== null);
  const low = Math.min(...values);
  const high = Math.max(...values);
  const margin = 0.18 * (high - low) || Math.abs(high) || 1;
  if (is_state) return [0, Math.min(1, high + margin)];
  return [low >= 0 ? Math.max(0, low - margin) : low - margin, high + margin];
}

export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
}

/** The points of a line, in runs that have no gap. */
function runs(box, values) {
  const found = [[]];
  values.forEach((value, at) => {
    if (value === null) found.push([]);
    else found.at(-1).push(`${box.x(box.profile.times[at]).toFixed(1)},${box.y(value).toFixed(1)}`);
  });
  return found.filter((run) => run.length);
}

function line(box, values) {
  return runs(box, values).map((run) => `M${run.join("L")}h0`).join("");
}

function band(box, lows, highs) {
  const upper = runs(box, highs);
  return runs(box, lows).map((run, at) => `M${[...run, ...upper[at].toReversed()].join("L")}Z`).join("");
}

export const middleOf = ({ lines }) => lines[Math.floor(lines.length / 2)];

function curves(box) {
  const { lines, curves: some } = box.profile;
  return [
    lines.length > 1 && [h("path.outer", { d: band(box, lines[0], lines[4]) }), h("path.inner", { d: band(box, lines[1], lines[3]) })],
    h("path.unit", { d: some.map((values) => line(box, values)).join("") }),
    h("path.middle", { d: line(box, middleOf(box.profile)) }),
  ];
}

function axes(box) {
  const step = roundStep((box.high - box.low) / 5);
  const levels = [];
  for (let at = Math.ceil(box.low / step); at * step <= box.high; at++) levels.push(at * step);
  const words = (level) => (box.profile.is_state ? `${Math.round(100 * level)}%` : Number(level.toPrecision(10)).toLocaleString("en-US", { maximumFractionDigits: 10, notation: step >= 1e4 ? "compact" : "standard" }));
  const room = (box.right - box.left) / box.axis.ticks.length;
  const ticks = box.axis.ticks.filter((_, at) => room > 40 || at % 2 === 0);
  return h("g.axes", { "aria-hidden": true },
    levels.map((level) => [
      h("line", { x1: box.left, x2: box.right, y1: box.y(level), y2: box.y(level) }),
      h("text", { x: box.left - 8, y: box.y(level) + 4, "text-anchor": "end" }, words(level)),
    ]),
    h("line.base", { x1: box.left, x2: box.right, y1: box.bottom, y2: box.bottom }),
    ticks.map(([time, label]) => [
      h("line.base", { x1: box.x(time), x2: box.x(time), y1: box.bottom, y2: box.bottom + 4 }),
      h("text", { x: box.x(time), y: box.bottom + 19, "text-anchor": "middle" }, label),
    ]),
  );
}

/** Stretches of time as pairs of pixels, wide enough to be seen. */
export function inPixels(box, stretches) {
  return stretches.map(([start, end]) => [box.x(start), Math.max(box.x(end), box.x(start) + 2)]);
}

/** Over the times at which no place may be read. */
export function closedShade(box, times) {
  const common = (some, others) => some.flatMap(([start, end]) => others.map(([from, to]) => [Math.max(start, from), Math.min(end, to)])).filter(([start, end]) => start <= end);
  return inPixels(box, times.closed.reduce(common)).map(([start, end]) => [
    h("rect.closed", { x: start, width: Math.max(0, end - start), y: box.top, height: box.bottom - box.top }),
    end - start > 84 && h("text.closed-words", { x: (start + end) / 2, y: box.top + 18, "text-anchor": "middle" }, "Not allowed"),
  ]);
}

/** `under` and `over` are drawn below and above the curves, and `below` is the room under the axis. */
export function chart(box, { under, over, below = 28, props } = {}) {
  const height = box.bottom + below;
  const area = { x: box.left, y: box.top, width: Math.max(0, box.right - box.left), height: box.bottom - box.top };
  return h("div.chart", { id: box.id, key: box.id },
    h("svg", { viewBox: `0 0 ${box.width} ${height}`, height, role: "img", "aria-label": `${box.profile.signal} over time`, ...props },
      h("clipPath", { id: `${box.id}-area` }, h("rect", area)),
      h("g", under),
      area.height > 0 && axes(box),
      area.height > 0 && h("g", { "clip-path": `url(#${box.id}-area)` }, curves(box)),
      h("g", over),
    ),
  );
}

export function legend(profile, ...more) {
  const entries = profile.times.length < 2 ? [] : profile.is_state
    ? [["middle", profile.signal]]
    : [["middle", `Median ${profile.signal}`], ["band", "Middle 50% and 80%"], ["unit", "Some units"]];
  return h("ul.legend", [...entries, ...more].filter(Boolean).map(([kind, words]) => h("li", h("i", { class: kind }), words)));
}

/** How a target varies between the pilot's units. */
export function histogram({ counts, spread, is_share, measured_in }) {
  const tallest = Math.max(...counts);
  const [low, mean, high] = spread.map((value) => amount(value, is_share, Math.max(...spread.map(Math.abs))));
  return h("div.histogram",
    h("div.bars", { "aria-hidden": true }, counts.map((number) => h("i", { style: `height: ${(100 * number) / tallest}%` }))),
    h("div.row", h("span", `Lowest ${low}`), h("b", `Average ${mean} ${is_share ? "" : measured_in}`), h("span", `Highest ${high}`)),
  );
}
