// Talking to the server. A reply is stored under its whole request, so it cannot be shown beside other inputs.

import { passing, refresh, set, setup, state } from "./state.js";

const GONE = "The app does not answer. If it was ended, start it again with obsval app.";
const MOST_REPLIES = 400;
const TYPING_PAUSE = 350; // milliseconds

const replies = new Map();
const busyQueues = new Map();
let wanted = new Set();
let typedAt = -Infinity;

addEventListener("input", (event) => {
  if (event.target.matches("input[type=text], textarea")) typedAt = performance.now();
}, true);

/** A request for a task, with those of the values that it `takes`. Each lane has workers of its own. */
export function request(task, takes, values, { lane = "read", files = {}, details = {} } = {}) {
  const made = { task, lane, files: {}, options: {}, details };
  for (const [name, file] of Object.entries(files)) made.files[name] = file.key;
  for (const name of takes) {
    const value = values[name];
    if (!value) continue;
    if (setup.controls[name].kind === "file") made.files[name] = value.key;
    else made.options[name] = value;
  }
  return made;
}

/** Each drawing of the page says anew what it waits for. The server stops any other work. */
export function forgetWanted() {
  wanted = new Set();
}

/**
 * The reply so far: its `answer`, or its `problem`, or that it `isWaiting` with any `progress`.
 * Requests of one `queue` take turns, and one that has begun is finished, so its worker keeps the study.
 */
export function ask(asked, queue) {
  const key = JSON.stringify(asked);
  wanted.add(key);
  if (queue) wanted.add(queue);
  if (!replies.has(key)) {
    if (busyQueues.has(queue)) return { isWaiting: true };
    replies.set(key, { isWaiting: true, seconds: 0 });
    if (queue) busyQueues.set(queue, key);
    follow(key, queue).finally(() => {
      busyQueues.delete(queue);
      refresh();
    });
  }
  return replies.get(key);
}

async function follow(key, queue) {
  await pause(typedAt + TYPING_PAUSE - performance.now());
  const began = performance.now();
  while (wanted.has(queue ?? key)) {
    const reply = await send("ask", "POST", key);
    if (isFinal(reply)) {
      replies.set(key, reply);
      const unwanted = [...replies.keys()].find((one) => !wanted.has(one) && !replies.get(one).isWaiting);
      if (replies.size > MOST_REPLIES) replies.delete(unwanted);
      return;
    }
    replies.set(key, { ...reply, isWaiting: true, seconds: (performance.now() - began) / 1000 });
    refresh();
  }
  replies.delete(key);
}

function pause(milliseconds) {
  return milliseconds > 0 ? new Promise((resolve) => setTimeout(resolve, milliseconds)) : null;
}

function isFinal(reply) {
  return "answer" in reply || "problem" in reply;
}

async function send(address, method, body, signal) {
  try {
    return await (await fetch(address, { method, body, signal })).json();
  } catch {
    return { problem: GONE };
  }
}

/** Long work starts with a button. It has no reply until then, nor once its inputs have changed. */
export function job(name, asked) {
  const key = JSON.stringify(asked);
  return {
    ...(state.started[name] === key ? ask(asked) : { isIdle: true }),
    start() {
      if (replies.get(key)?.problem) replies.delete(key);
      set(state.started, name, key);
    },
    cancel: () => set(state.started, name, null),
  };
}

/** Upload files as one source, under `passing[place]` while it lasts. Null if that failed or was cancelled. */
export async function upload(files, place) {
  const stopper = new AbortController();
  const cancel = () => {
    stopper.abort();
    set(passing, place, null);
  };
  let reply = await send("uploads", "POST");
  const key = reply.key;
  for (const [done, file] of files.entries()) {
    if (reply.problem) break;
    set(passing, place, { isWaiting: true, progress: files.length > 1 && ["Opening", done, files.length], cancel });
    const address = `uploads/${key}?name=${encodeURIComponent(file.name)}`;
    reply = file.size > setup.largest_file
      ? { problem: `${file.name} is over the limit of ${setup.largest_file / 2 ** 30} GiB. Keep only the columns in use.` }
      : await send(address, "PUT", file, stopper.signal);
    if (reply.problem === GONE) reply = { problem: `${file.name} could not be opened. It may be a folder among files, or the app may have been ended.` };
  }
  set(passing, place, reply.problem && !stopper.signal.aborted ? reply : null);
  return reply.problem ? null : { key, name: files.length > 1 ? `${files.length} files` : files[0].name, count: files.length };
}

/** The file that a request makes, under `passing[place]` while it is made. Null if that failed or was cancelled. */
export async function fetchFile(asked, name, place) {
  const body = JSON.stringify(asked);
  const waiting = { isWaiting: true, cancel: () => set(passing, place, null) };
  set(passing, place, waiting);
  let reply = {};
  while (!isFinal(reply) && passing[place] === waiting) reply = await send("ask", "POST", body);
  if (passing[place] !== waiting) return null;
  set(passing, place, reply.problem ? reply : null);
  return reply.problem ? null : new File([reply.answer.text], name);
}

export function save(file) {
  if (!file) return;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
