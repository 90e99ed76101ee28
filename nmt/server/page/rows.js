// Keeps the list of rows on the screen equal to the work, and handles the keys and the focus in it.

import { byId, say } from "./dom.js";
import { RowView } from "./row.js";
import { settings } from "./server.js";
import { link, sync, syncAfterTyping } from "./sync.js";
import { changed, editSource, editTarget, joinRows, setConfirmed, sourceOf, splitRow, targetOf, update, work } from "./work.js";

const views = new Map();
let active = null;
let isPressed = false;

export const activeRow = () => (work.rows.includes(active) ? active : null);
export const isComposing = (row) => Boolean(views.get(row)?.source.isComposing);

export function drawRows() {
  const [list, present] = [byId("rows"), new Set(work.rows)];
  for (const [row, view] of views) if (!present.has(row) && views.delete(row)) view.root.remove();
  let next = list.firstElementChild;
  for (const [index, row] of work.rows.entries()) {
    if (!views.has(row)) views.set(row, newView(row));
    const view = views.get(row);
    if (view.root === next) next = next.nextElementSibling;
    else list.insertBefore(view.root, next);
    view.isActive = row === active;
    view.draw(index);
  }
}

/** Puts the caret into the `source` or the `target` of a row, by default at the end. */
export function focusRow(row, side, offset) {
  active = row;
  drawRows();
  views.get(row)[side].focus(offset);
  views.get(row)[side].root.scrollIntoView({ block: "nearest" });
  if (!link.hasFailed) queueMicrotask(sync);
}

/** Replaces a row by the sentences that the server found in it. The caret stays after the same character. */
export function splitInto(row, sentences) {
  const { source } = views.get(row);
  if (sentences.length < 2 && (sentences[0]?.source ?? "") === sourceOf(row)) return update(row, { isSplit: true });
  const parts = sentences.map((sentence) => ({ ...sentence, isSplit: true }));
  const [hadFocus, trailing] = [source.hasFocus, row.source.slice(row.source.trimEnd().length)];
  if (trailing.includes("\n")) parts.at(-1).gap = trailing;
  else parts.at(-1).source += trailing;
  // Joining lines changes only white space and hyphens, so the other characters after the caret tell its place.
  const solid = (text) => text.replace(/[\s\u00ad-]/g, "").length;
  let [after, index] = [solid(row.source.slice(source.input.selectionEnd)), parts.length - 1];
  while (index && after > solid(parts[index].source)) after -= solid(parts[index--].source);
  let offset = parts[index].source.length;
  while (offset && after) after -= solid(parts[index].source[--offset]);
  splitRow(row, parts, index);
  drawRows();
  if (hadFocus) source.input.setSelectionRange(offset, offset);
}

function newView(row) {
  const view = new RowView(row, () => confirm(view, !row.isConfirmed));
  const { source, target, completion } = view;
  view.root.addEventListener("focusin", () => isPressed || activate(row));
  source.input.addEventListener("input", () => {
    activate(row);
    editSource(row, source.input.value);
    syncAfterTyping();
  });
  source.input.addEventListener("compositionend", syncAfterTyping);
  source.input.addEventListener("beforeinput", (event) => onSourceInput(view, event));
  source.input.addEventListener("keydown", (event) => onSourceKey(view, event));
  target.input.addEventListener("input", () => {
    editTarget(row, target.input.value);
    completion.refresh();
  });
  target.input.addEventListener("compositionend", () => completion.refresh());
  target.input.addEventListener("keydown", (event) => onTargetKey(view, event));
  target.input.addEventListener("focus", () => completion.forget());
  target.input.addEventListener("blur", () => {
    if (row.own?.trim() === "") update(row, { own: null }); // An emptied field gets the model's translation back.
    view.paint();
  });
  return view;
}

/** Makes a row the active one, and keeps it where it is on the screen while the last one shrinks. */
function activate(row) {
  if (active === row || !views.has(row)) return;
  const top = () => views.get(row).root.getBoundingClientRect().top;
  const before = top();
  active = row;
  drawRows();
  scrollBy(0, top() - before);
  if (!link.hasFailed) queueMicrotask(sync);
}

function confirm({ row }, isConfirmed) {
  if (!sourceOf(row) || targetOf(row) === null) return;
  // Before the server has been reached, the correction waits in the outbox like any other.
  const teaches = settings.suggestions || !settings.directions.length;
  // A correction names no plural form, so it would be given for the message's other forms too.
  setConfirmed(row, isConfirmed, teaches && !row.usage?.[1]);
  if (isConfirmed && !teaches) say("Confirmed here. This server keeps no corrections, so the model does not learn it.");
  sync();
}

/** Starts a new row at a line break. A phone's keyboard reports that only in this event. */
function onSourceInput({ row, source }, event) {
  if (event.inputType !== "insertLineBreak" || source.isComposing) return;
  event.preventDefault();
  const { value, selectionStart, selectionEnd } = source.input;
  splitRow(row, [{ source: value.slice(0, selectionStart), gap: "\n" }, { source: value.slice(selectionEnd) }], 1);
  focusRow(row, "source", 0);
  syncAfterTyping();
}

function onSourceKey({ row, source }, event) {
  if (event.isComposing || goesToNeighbour(row, "source", event) || source.input.readOnly) return;
  const step = event.key === "Backspace" && source.caret === 0 ? -1 : event.key === "Delete" && source.caret === row.source.length ? 1 : 0;
  const other = step && work.rows[work.rows.indexOf(row) + step];
  if (!other) return;
  event.preventDefault();
  focusRow(row, "source", step < 0 ? joinRows(other, row, row) : joinRows(row, other, row));
  syncAfterTyping();
}

function onTargetKey(view, event) {
  const { row, completion } = view;
  if (event.isComposing || event.keyCode === 229) return; // Safari ends a composition before its last key arrives.
  const forward = work.direction.target.dir === "rtl" ? "ArrowLeft" : "ArrowRight";
  const hasGhost = completion.rest && completion.isAtEnd && !event.shiftKey;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    if (!row.isConfirmed) confirm(view, true);
    const next = work.rows.slice(work.rows.indexOf(row) + 1).find((each) => sourceOf(each) && !each.isConfirmed);
    if (next) focusRow(next, "target");
    completion.dismiss();
  } else if (event.key === "Enter" && event.altKey) completion.take(false);
  else if (hasGhost && (event.key === "Tab" || event.key === forward)) completion.take(event.key === forward);
  else if (event.key === "Escape" && completion.rest) completion.dismiss();
  else return void goesToNeighbour(row, "target", event);
  event.preventDefault();
}

/** Moves to the row above or below if an arrow key leads out of the field, and says whether it did. */
function goesToNeighbour(row, side, event) {
  const { caret, input } = views.get(row)[side];
  const step = event.key === "ArrowUp" && caret === 0 ? -1 : event.key === "ArrowDown" && caret === input.value.length ? 1 : 0;
  const other = step && !event.shiftKey && work.rows[work.rows.indexOf(row) + step];
  if (!other) return false;
  event.preventDefault();
  focusRow(other, side, step < 0 ? 0 : undefined);
  return true;
}

/** Rows change their height with the focus. That waits until a click is over, or the click would miss its button. */
export function startRows() {
  const buttonOf = (event) => event.target.closest?.("main button");
  addEventListener("pointerdown", () => (isPressed = true), true);
  addEventListener("mousedown", (event) => buttonOf(event) && event.preventDefault());
  // A press on an offer leaves the caret, and a phone's keyboard, where they are.
  addEventListener("click", (event) => event.target.closest?.(".offer") || buttonOf(event)?.focus({ preventScroll: true }), true);
  for (const name of ["click", "pointercancel", "keydown"]) {
    addEventListener(name, () => {
      isPressed = false;
      const focused = [...views.values()].find(({ root }) => root.contains(document.activeElement));
      if (focused) activate(focused.row);
    });
  }
  document.addEventListener("selectionchange", () => views.get(active)?.paint());
  changed();
}
