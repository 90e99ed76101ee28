// Holds the user's work, and makes every change to it. Other modules hear of a change through `onChange`.
//
// A row is one sentence:
//   source, gap   its text, and the white space that follows it
//   isSplit       whether the server has found this text to be one sentence
//   isTyped       whether the user put that text here, and not a swap or a file
//   machine       the server's explanation of `machine.source`, which may be an older source
//   isDue         whether a correction may have changed that translation since
//   own, ownFor   the user's translation or null, and the source that it was written for
//   isConfirmed   whether the user has approved it
//   isLearnt      whether the server has acknowledged that
//   problem       why the server refused this row
//   breaksFile    whether the file was refused for this translation's tags or placeholders
//   unit, usage   in a file: the number of its text, and that text's context and plural form

const MAX_UNDO = 5;
const listeners = [];
let isAnnounced = false;

export const newRow = (fields = {}) => ({
  id: Math.random().toString(36).slice(2),
  ...{ source: "", gap: "", isSplit: false, machine: null, isDue: false, own: null, ownFor: "", isConfirmed: false },
  ...fields,
});

export const work = {
  direction: null,
  rows: [newRow()],
  file: null,
  /** The corrections and withdrawals that the server has yet to acknowledge, in order. */
  outbox: [],
  /** The states before the last few steps that replaced the rows, such as clearing. */
  undo: [],
};

export const isSameDirection = (one, other) => ["source", "target"].every((side) => one[side].code === other[side].code);

export const onChange = (listener) => listeners.push(listener);

export function changed() {
  if (isAnnounced) return;
  isAnnounced = true;
  queueMicrotask(() => {
    isAnnounced = false;
    for (const listener of listeners) listener();
  });
}

export const sourceOf = (row) => (row.unit === undefined ? row.source.trim() : row.source);
export const isCurrent = (row) => row.machine?.source === sourceOf(row);
export const isOutdated = (row) => row.own !== null && row.ownFor !== sourceOf(row);
export const hasOwnWork = () => work.rows.some((row) => row.own);
export const sentences = () => work.rows.filter((row) => sourceOf(row) || row.own);

/** Returns the translation that counts for a row, or null if it has none. */
export const targetOf = (row) => row.own || (isCurrent(row) ? row.machine.text : null);

/** Returns the model's confidence and warnings for the row's translation, or null if the user wrote it. */
export function verdictOf(row) {
  if (!isCurrent(row) || row.isConfirmed) return null;
  const versions = [row.machine, ...(row.machine.alternatives ?? [])];
  return row.own === null ? row.machine : (versions.find(({ text }) => text === row.own) ?? null);
}

export const needsLook = (row) => Boolean(row.problem || row.breaksFile || isOutdated(row) || verdictOf(row)?.warnings.length);

/** Joins the translations of rows. A sentence that has none stays in the source language. */
export function joined(rows) {
  const gap = (row) => (row.gap.replaceAll(" ", "") ? row.gap : work.direction.target.space);
  return rows.map((row, index) => (targetOf(row) ?? sourceOf(row)) + (index < rows.length - 1 ? gap(row) : "")).join("");
}

export function update(row, fields) {
  Object.assign(row, fields);
  changed();
}

export function editSource(row, source) {
  const isConfirmed = row.isConfirmed && source.trim() === sourceOf(row);
  update(row, { source, isConfirmed, isSplit: false, isTyped: true, problem: null });
}

export function editTarget(row, own) {
  update(row, { own, ownFor: sourceOf(row), isConfirmed: false, problem: null, breaksFile: false });
}

/** Approves a row's translation or takes that back. With `teaches`, the server is told. */
export function setConfirmed(row, isConfirmed, teaches) {
  update(row, { own: targetOf(row), ownFor: sourceOf(row), isConfirmed, isLearnt: false, problem: null });
  if (!teaches) return;
  const fields = isConfirmed ? { q: sourceOf(row), s: row.own } : { q: sourceOf(row) };
  work.outbox.push({ route: isConfirmed ? "suggest" : "withdraw", direction: work.direction, fields, id: row.id });
}

/**
 * Replaces a row by these sentences, and returns their rows. The one at `staying` keeps the row's identity, and so its
 * place on the screen and the caret. The user's translation goes with the sentence that it was written for.
 */
export function splitRow(row, parts, staying) {
  const { own, ownFor, isConfirmed, isLearnt, machine, gap, isTyped } = row;
  const heir = Math.max(0, parts.findIndex(({ source }) => source.trim() === ownFor));
  const rows = parts.map((part, index) => {
    const kept = index === heir && { own, ownFor, isLearnt, isConfirmed: isConfirmed && part.source.trim() === ownFor };
    const isTranslated = parts.length === 1 || machine?.source === part.source.trim();
    return newRow({ ...part, ...kept, isTyped, machine: isTranslated ? machine : null });
  });
  rows.at(-1).gap += gap;
  rows[staying] = Object.assign(row, rows[staying], { id: row.id });
  work.rows = work.rows.flatMap((each) => (each === row ? rows : each));
  changed();
  return rows;
}

/** Joins two neighbours into `staying`, which is one of them, and returns the offset of the seam. */
export function joinRows(first, second, staying) {
  const space = first.source.trim() && second.source.trim() && !/\s$/.test(first.source) ? work.direction.source.space : "";
  const [seam, written] = [first.source.length + space.length, [first, second].filter((row) => row.own)];
  const targets = [first, second].map(targetOf).filter(Boolean);
  const source = first.source + space + second.source;
  const own = written.length ? targets.join(work.direction.target.space) : null;
  const same = [first, second].find((row) => sourceOf(row) === source.trim());
  // A join of two sentences stays as the user made it, until its text is edited.
  const fields = { source, own, gap: second.gap, isSplit: true, problem: null, machine: same?.machine ?? null };
  update(staying, { ...fields, ownFor: same?.ownFor ?? source.trim(), isConfirmed: same?.own === own && same.isConfirmed });
  work.rows = work.rows.filter((row) => row === staying || (row !== first && row !== second));
  return seam;
}

/** Replaces the rows, and perhaps the direction. With `what`, which tells the user what happened, it can be undone. */
export function replaceWork(what, { rows, file = null, direction = work.direction }) {
  if (what && sentences().length) {
    work.undo = [...work.undo, { what, rows: work.rows, file: work.file, direction: work.direction }].slice(-MAX_UNDO);
  }
  Object.assign(work, { rows: rows.length ? rows : [newRow()], file, direction });
  changed();
}

/** Goes back to the state before the last replacement. Text that was typed since can be had back in turn. */
export function undo() {
  const { rows, file, direction } = work.undo.pop();
  if (work.rows.some((row) => row.own || row.isTyped)) {
    work.undo.unshift({ what: "Your other text is set aside.", rows: work.rows, file: work.file, direction: work.direction });
  }
  Object.assign(work, { rows, file, direction });
  changed();
}
