// The chart on which readings are added, dragged and removed, by mouse, finger or keyboard.

import { chart, closedShade, frame, inPixels, middleOf } from "./chart.js";
import { h } from "./dom.js";
import { focusSoon, passing, set } from "./state.js";
import { brief } from "./words.js";

const RAIL = 30; // pixels from one rail to the next
const FIRST_RAIL = 46; // below the axis
const STEPS = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

const spotsByTimes = new WeakMap();

/** Each reading that can be taken, by its label: its row (the place) and its index among the times. */
export function spotsOf(times) {
  if (!spotsByTimes.has(times)) {
    const entries = times.labels.flatMap((labels, row) =>
      labels.map((label, at) => [label, { label, row, at, time: times.times[at], isAllowed: times.allowed[row][at] }]));
    spotsByTimes.set(times, new Map(entries));
  }
  return spotsByTimes.get(times);
}

export function inOrder(times, labels) {
  const spots = spotsOf(times);
  return labels.toSorted((a, b) => spots.get(a).at - spots.get(b).at || spots.get(a).row - spots.get(b).row);
}

/** Whether a reading, as a result describes it, lies outside the allowed times. */
export function isBarred(times, { label, start, end, place }) {
  const spot = spotsOf(times).get(label);
  return spot ? !spot.isAllowed : times.closed[Math.max(0, times.places.indexOf(place))].some(([from, to]) => start <= to && end >= from);
}

function nearest(items, distance) {
  return items.reduce((best, item) => (best === undefined || distance(item) < distance(best) ? item : best), undefined);
}

const timeOf = (spot) => brief(spot.label).split("@").at(-1);
const flagWidth = (spot) => 7.2 * timeOf(spot).length + 14;

/**
 * `readings` and `even` are labels, and `gains` the share of the best gain that one more reading has, by label.
 * `edit` gets the new readings.
 */
export function board({ times, profile, readings, even, gains, edit }) {
  const hasPlaces = times.places[0] !== null;
  const isTimed = times.times.length > 1; // a network may have places only, and so no profile
  const box = frame("board", times.axis, profile, !isTimed ? 0 : hasPlaces ? 170 : 250, { left: hasPlaces ? 110 : 56, top: isTimed ? 30 : -20 });
  const spots = spotsOf(times);
  const railOf = (row) => box.bottom + FIRST_RAIL + RAIL * row;
  const rails = hasPlaces ? times.places : ["Plan", "Even"];
  const free = (own) => [...spots.values()].filter((spot) => spot.isAllowed && (spot.label === own || !readings.includes(spot.label)));

  function spotUnder(event, own) {
    const corner = event.currentTarget.closest("svg").getBoundingClientRect();
    const x = event.clientX - corner.left;
    const y = event.clientY - corner.top;
    const row = y < box.bottom && own ? spots.get(own).row : nearest([...times.places.keys()], (one) => Math.abs(railOf(one) - y));
    return nearest(free(own), (spot) => Math.abs(box.x(spot.time) - x) + box.width * Math.abs(spot.row - row));
  }

  function grab(event, number) {
    event.preventDefault();
    event.stopPropagation();
    event.currentTarget.closest("svg").setPointerCapture(event.pointerId);
    passing.drag = { number };
    passing.hover = null;
    focusSoon(`reading-${number}`);
  }

  function add(event) {
    const spot = event.button === 0 && spotUnder(event);
    if (!spot || !isNear(event, spot)) return false;
    edit([...readings, spot.label]);
    return true;
  }

  /** A finger adds a reading only as it lifts, since it may have come down to scroll. */
  function onpointerdown(event) {
    if (event.pointerType !== "touch" && add(event)) grab(event, readings.length);
  }

  const drop = () => set(passing, "drag", null);

  function onpointerup(event) {
    if (passing.drag) drop();
    else if (event.pointerType === "touch") add(event);
  }

  /** A click in a closed stretch or in the margin adds nothing. */
  function isNear(event, spot) {
    const x = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const isClosed = inPixels(box, times.closed[spot.row]).some(([start, end]) => x > start + 8 && x < end - 8);
    return !isClosed && x > box.x(times.edges[spot.at]) - 8 && x < box.x(times.edges[spot.at + 1]) + 8;
  }

  function onpointermove(event) {
    if (passing.drag) {
      const { number } = passing.drag;
      const spot = spotUnder(event, readings[number]);
      if (spot && spot.label !== readings[number]) edit(readings.with(number, spot.label));
      return;
    }
    const spot = !event.target.closest(".reading") && spotUnder(event);
    const hover = spot && isNear(event, spot) ? spot.label : null;
    if (hover !== passing.hover) set(passing, "hover", hover);
  }

  function onkeydown(event, number) {
    const own = spots.get(readings[number]);
    const vertical = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    let spot;
    if (event.key === "Delete" || event.key === "Backspace") {
      edit(readings.toSpliced(number, 1));
      focusSoon(readings.length > 1 ? `reading-${Math.max(0, number - 1)}` : "add-reading");
    } else if (vertical && hasPlaces) {
      spot = nearest(free().filter((one) => one.at === own.at && (one.row - own.row) * vertical > 0), (one) => Math.abs(one.row - own.row));
    } else if (vertical || event.key in STEPS) {
      const steps = (STEPS[event.key] ?? -vertical) * (event.shiftKey ? 10 : 1);
      const onward = free().filter((one) => one.row === own.row && (one.at - own.at) * steps > 0);
      const inTurn = steps > 0 ? onward : onward.toReversed();
      spot = inTurn[Math.min(Math.abs(steps), inTurn.length) - 1];
    } else {
      return;
    }
    event.preventDefault();
    if (spot) edit(readings.with(number, spot.label));
  }

  function flag(spot) {
    const words = timeOf(spot);
    const width = flagWidth(spot);
    const x = Math.min(Math.max(box.x(spot.time), width / 2), box.width - width / 2) - box.x(spot.time);
    return h("g.flag", h("rect", { x: x - width / 2, y: 4, width, height: 21, rx: 6 }), h("text", { x, y: 19, "text-anchor": "middle" }, words));
  }

  // The reading in hand has its flag, and so has each other whose flag would cover none before it.
  const flagged = [];
  for (const label of [readings[passing.inHand], ...inOrder(times, readings)].filter(Boolean)) {
    const spot = spots.get(label);
    if (flagged.every((one) => Math.abs(box.x(one.time) - box.x(spot.time)) > flagWidth(spot) + 2)) flagged.push(spot);
  }

  function reading(label, number) {
    const spot = spots.get(label);
    const level = middleOf(profile)[nearest([...profile.times.keys()], (at) => Math.abs(profile.times[at] - spot.time))];
    const isOnProfile = isTimed && level !== null && spot.time <= profile.times.at(-1) + (times.edges[1] - times.edges[0]);
    return h("g.reading", {
      id: `reading-${number}`,
      class: passing.drag?.number === number && "held",
      transform: `translate(${box.x(spot.time)} 0)`,
      tabindex: 0,
      role: "slider",
      "aria-label": `Reading ${number + 1}`,
      "aria-describedby": "board-help",
      "aria-valuemin": 0,
      "aria-valuemax": times.times.length - 1,
      "aria-valuenow": spot.at,
      "aria-valuetext": label,
      onpointerdown: (event) => event.button === 0 && grab(event, number),
      onfocus: () => set(passing, "inHand", number),
      onkeydown: (event) => onkeydown(event, number),
    },
      h("rect.grip", hasPlaces ? { x: -14, width: 28, y: railOf(spot.row) - 14, height: 28 } : { x: -12, width: 24, y: 0, height: railOf(0) + 16 }),
      isTimed && h("line", { y1: flagged.includes(spot) ? 25 : box.top, y2: box.bottom }),
      isOnProfile && h("circle.dot", { cy: box.y(level), r: 5 }),
      h("circle.halo", { cy: railOf(spot.row), r: 14 }),
      h("circle.knob", { cy: railOf(spot.row), r: 9 }),
      h("path.ridges", { d: `M-2 ${railOf(spot.row) - 3}v6M2 ${railOf(spot.row) - 3}v6` }),
      isTimed && flagged.includes(spot) && flag(spot),
    );
  }

  function rail(name, row) {
    const closed = inPixels(box, times.closed[hasPlaces ? row : 0]);
    const y = railOf(row);
    return h("g.rail", { "aria-hidden": true },
      h("text", { x: box.left - 14, y: y + 4, "text-anchor": "end" }, name.length > 13 ? `${name.slice(0, 12)}…` : name),
      h("line", { x1: box.left, x2: box.right, y1: y, y2: y }),
      closed.map(([x1, x2]) => h("line.shut", { x1, x2, y1: y, y2: y })),
    );
  }

  /** A gradient through the times that were tried, behind the profile or along each place's rail. */
  function shade(row) {
    const tried = Object.keys(gains).map((label) => spots.get(label)).filter((spot) => spot.row === row);
    const area = hasPlaces ? { y: railOf(row) - 11, height: 22 } : { y: box.top, height: box.bottom - box.top };
    const closed = inPixels(box, times.closed[row]);
    return tried.length > 0 && h("g.gain",
      h("linearGradient", { id: `gain-${row}` }, tried.map((spot) =>
        h("stop", { offset: (box.x(spot.time) - box.left) / (box.right - box.left), "stop-opacity": 0.42 * gains[spot.label] ** 2 }))),
      h("rect", { x: box.left, width: box.right - box.left, ...area, fill: `url(#gain-${row})` }),
      closed.map(([start, end]) => h("rect.blank", { x: start, width: Math.max(0, end - start), ...area })),
    );
  }

  const hover = !readings.includes(passing.hover) && spots.get(passing.hover);
  return chart(box, {
    below: FIRST_RAIL + RAIL * rails.length - 12,
    props: { role: "group", class: "board", onpointerdown, onpointermove, onpointerup, onpointercancel: drop, onpointerleave: () => set(passing, "hover", null) },
    under: [gains && times.places.map((_, row) => shade(row)), closedShade(box, times)],
    over: [
      h("g", rails.map(rail)),
      h("g", even.map((label) => spots.get(label)).map((spot) => h("circle.even", { cx: box.x(spot.time), cy: railOf(hasPlaces ? spot.row : 1), r: 5 }))),
      hover && h("g.ghost", { transform: `translate(${box.x(hover.time)} 0)` }, h("circle", { cy: railOf(hover.row), r: 8 }), isTimed && [h("line", { y1: 25, y2: box.bottom }), flag(hover)]),
      h("g", readings.map(reading)),
    ],
  });
}
