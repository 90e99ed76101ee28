// Brings the server and the work into step, one request at a time: corrections first, then sentences, then alternatives.
// An answer is used only for a row that still has the text which was sent, so a late one can do no harm.

import { rememberAttention } from "./attention.js";
import { counted, speak } from "./dom.js";
import { hideProblem, showProblem } from "./problems.js";
import { ask, connect, Problem, settings } from "./server.js";
import { isFollowing } from "./storage.js";
import { changed, isCurrent, sourceOf, targetOf, update, work } from "./work.js";

const TYPING_PAUSE_MS = 250;
const SLOW_MS = 4000;
const ALTERNATIVES = 3;
// Batches are small, so that a completion never waits long behind one.
const BATCH_ROWS = 12;
const BATCH_CHARACTERS = 1200;

/** `hasFailed` holds from a failure until the next try, and `isSlow` while an answer is overdue. */
export const link = { hasFailed: false, isSlow: false };
let view;
let isRunning = false;
let pause = null;

/** `given` has `activeRow()`, `isComposing(row)`, `split(row, sentences)` and `connected()`. */
export function startSync(given) {
  view = given;
  sync();
}

export function syncAfterTyping() {
  clearTimeout(pause);
  pause = setTimeout(() => {
    pause = null;
    sync();
  }, TYPING_PAUSE_MS);
}

/** Asks for the server's settings anew, since it may have been restarted with others, and then goes on. */
export function retry() {
  for (const row of work.rows) row.problem = null;
  link.hasFailed = true;
  sync();
}

/** Reports that a request outside this module failed, unless the fault lay with that request alone. */
export function reportFailure(problem) {
  if (problem.kind === "refused") return;
  link.hasFailed = true;
  showProblem("sync", problem, retry);
  changed();
}

export async function sync() {
  if (isRunning) return;
  isRunning = true;
  try {
    if (link.hasFailed || !settings.directions.length) await step(reconnect);
    for (let task; (task = nextTask()); ) await step(task);
    const problem = work.rows.find((row) => row.problem)?.problem;
    if (problem) showProblem("sync", { message: problem }, retry);
    else if (!pause) hideProblem("sync");
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    link.hasFailed = true;
    showProblem("sync", error, retry);
  } finally {
    isRunning = false;
    changed();
  }
}

async function step(task) {
  const timer = setTimeout(() => update(link, { isSlow: true }), SLOW_MS);
  try {
    await task();
    if (task !== reconnect && !work.rows.some((row) => row.problem)) hideProblem("sync");
  } finally {
    clearTimeout(timer);
    update(link, { isSlow: false });
  }
}

async function reconnect() {
  await connect();
  link.hasFailed = false;
  view.connected();
}

function nextTask() {
  if (isFollowing()) return null;
  if (work.outbox.length) return () => send(work.outbox[0]);
  const active = view.activeRow();
  const start = Math.max(0, work.rows.indexOf(active));
  const isBeingTyped = (row) => row === active && (pause || view.isComposing(row));
  const rows = [...work.rows.slice(start), ...work.rows.slice(0, start)].filter((row) => sourceOf(row) && !row.problem);
  const tooLong = rows.find((row) => !fits(row) && targetOf(row) === null);
  if (tooLong) return () => refuseAsTooLong(tooLong);
  const ready = rows.filter(fits);
  const unsplit = ready.find((row) => !row.isSplit && !isBeingTyped(row));
  if (unsplit) return () => split(unsplit);
  // A phone's keyboard composes every word. Such a row is translated as it stands, and is split later.
  const settled = ready.filter((row) => !(row === active && pause));
  if (settled.includes(active) && isCurrent(active) && !active.isDue && !active.machine.alternatives) {
    return () => explain([active], ALTERNATIVES);
  }
  const due = [...settled.filter((row) => !isCurrent(row)), ...settled.filter((row) => isCurrent(row) && row.isDue)];
  return due.length ? () => explain(firstBatch(due), 0) : null;
}

const lengthOf = (row) => [...sourceOf(row)].length;
const fits = (row) => row.source.length <= settings.charLimit || lengthOf(row) <= settings.charLimit;

function firstBatch(rows) {
  let room = Math.min(BATCH_CHARACTERS, settings.charLimit);
  return rows.slice(0, BATCH_ROWS).filter((row, index) => (room -= lengthOf(row)) >= 0 || !index);
}

function refuseAsTooLong(row) {
  const sizes = `It has ${counted(lengthOf(row), "character")}, and this server takes ${settings.charLimit.toLocaleString("en")} at a time.`;
  const remedy = row.unit === undefined ? "Shorten it, or press Enter in it to cut it into parts." : "Translate it yourself.";
  update(row, { problem: `This text is too long. ${sizes} ${remedy}` });
}

async function send(letter) {
  try {
    await ask(letter.route, letter.direction, letter.fields);
    const index = work.rows.findIndex(({ id }) => id === letter.id);
    // Earlier sentences have been read, and stay. But a withdrawn wording must go from them too.
    const last = letter.route === "suggest" ? index : -1;
    for (const [place, row] of work.rows.entries()) row.isDue ||= place === index || (place > last && row.own === null);
    if (index >= 0) work.rows[index].isLearnt = letter.route === "suggest";
    speak(letter.route === "suggest" ? "The model has learnt the sentence." : "The model has forgotten the sentence.");
  } catch (problem) {
    if (problem.kind !== "refused") throw problem;
    const row = work.rows.find(({ id }) => id === letter.id);
    if (row) update(row, { isConfirmed: false, problem: `The server did not take this correction. ${problem.message}` });
  }
  work.outbox = work.outbox.filter((other) => other !== letter);
}

async function split(row) {
  const { source } = row;
  const isUnchanged = () => row.source === source && work.rows.includes(row) && !view.isComposing(row);
  try {
    const { sentences } = await ask("editor/sentences", work.direction, { q: source.trim() });
    if (isUnchanged()) view.split(row, sentences);
  } catch (problem) {
    if (problem.kind !== "refused") throw problem;
    if (isUnchanged()) update(row, { problem: problem.message });
  }
}

async function explain(rows, alternatives) {
  const [direction, q] = [work.direction, rows.map(sourceOf)];
  const fields = { q, usages: rows.map((row) => row.usage ?? ["", ""]), alternatives, attention: alternatives > 0 };
  try {
    const { lines } = await ask("explain", direction, fields);
    for (const [index, { attention, ...line }] of lines.entries()) {
      if (sourceOf(rows[index]) !== q[index]) continue;
      if (attention) rememberAttention(direction, q[index], line.text, attention);
      const machine = { ...line, source: q[index], alternatives: alternatives ? line.alternatives : null };
      if (rows[index] === view.activeRow() && rows[index].own === null && !isCurrent(rows[index])) speak(line.text);
      update(rows[index], { machine, isDue: false });
    }
  } catch (problem) {
    if (problem.kind !== "refused") throw problem;
    if (rows.length > 1) for (const row of rows) await explain([row], alternatives);
    else if (sourceOf(rows[0]) === q[0]) update(rows[0], { problem: problem.message });
  }
}
