// Opens a PO, XLIFF, HTML or SRT file as rows, and gives it back with the rows' translations in it.

import { byId, counted, element, say } from "./dom.js";
import { hideProblem, showProblem } from "./problems.js";
import { focusRow } from "./rows.js";
import { ask, Problem, settings } from "./server.js";
import { dropUnusedFiles, keepFile, keptFile } from "./storage.js";
import { sync } from "./sync.js";
import { hasOwnWork, isSameDirection, joined, newRow, replaceWork, targetOf, update, verdictOf, work } from "./work.js";

const contents = new Map(); // in base64, by the file's id. This serves where the browser stores nothing.
let opening = 0;

const inBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.replace(/^data:.*?(;base64,|$)/, ""));
    reader.onerror = () => reject(new Problem("refused", `${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });

const contentOf = async ({ id }) => contents.get(id) ?? (await keptFile(id).catch(() => null));

/** Opens a file that the user has chosen or dropped. */
export async function openFile(file, encoding = null) {
  try {
    if (file.size > settings.fileLimit) {
      const limit = counted(Math.floor(settings.fileLimit / 1000), "kilobyte");
      throw new Problem("refused", `${file.name} is too large. This server takes up to ${limit}. Split the file into smaller ones.`);
    }
    await open({ name: file.name, encoding }, await inBase64(file), work.direction, `${file.name} has replaced your text.`);
  } catch (problem) {
    if (problem.kind === "refused" && /Choose its encoding/.test(problem.message)) {
      showProblem("file", { kind: "encoding", message: problem.message }, () => openFile(file, byId("encoding").value));
    } else {
      showProblem("file", problem, problem.kind === "refused" ? () => byId("file").click() : () => openFile(file, encoding));
    }
  }
}

/** Opens the present file for another direction, whose plural forms may be others. */
export async function reopenFile(direction) {
  try {
    await open(work.file, await storedContent(work.file), direction, hasOwnWork() && "The languages were changed.");
  } catch (problem) {
    showProblem("file", problem, () => reopenFile(direction));
  }
}

async function storedContent(file) {
  const content = await contentOf(file);
  if (!content) throw new Problem("refused", `The browser has not kept ${file.name}. Open it again, and your translations return.`);
  return content;
}

async function open({ name, encoding }, content, direction, what) {
  const turn = ++opening;
  say(`Opening ${name}…`);
  const { texts, skipped } = await ask("editor/open", direction, { name, content, encoding }).finally(() => say(""));
  if (turn !== opening) return;
  if (!texts.length) throw new Problem("refused", `${name} has no text that still lacks a translation. Choose another file.`);
  const keyOf = (row) => JSON.stringify([row.source, row.usage]);
  const written = new Map(isSameDirection(direction, work.direction) ? work.rows.filter((row) => row.own).map((row) => [keyOf(row), row]) : []);
  const rows = texts.flatMap(({ sentences, usage, unit }) =>
    sentences.map((sentence) => {
      const { own = null, ownFor, isConfirmed = false, isLearnt } = written.get(keyOf({ ...sentence, usage })) ?? {};
      return newRow({ ...sentence, unit, usage, isSplit: true, own, ownFor, isConfirmed, isLearnt });
    }),
  );
  for (const [index, row] of rows.entries()) if (rows[index + 1]?.unit !== row.unit) row.gap = "\n";
  const file = { id: rows[0].id, name, encoding, skipped };
  contents.set(file.id, content);
  await keepFile(file.id, content).catch(() => {}); // Downloading says so if the file is gone after a reload.
  hideProblem("file");
  replaceWork(what, { rows, file, direction });
  dropUnusedFiles().catch(() => {});
  focusRow(rows[0], "target", 0);
  sync();
}

/** Downloads the file with the translations as they stand. */
export async function downloadFile() {
  const { file, rows, direction } = work;
  for (const row of rows) update(row, { breaksFile: false });
  const units = [];
  for (const row of rows) (units[row.unit] ??= []).push(row);
  const missing = rows.filter((row) => targetOf(row) === null);
  if (missing.length) return say(`${counted(missing.length, "sentence")} still to translate. Download when all are done.`);
  try {
    const fields = { name: file.name, encoding: file.encoding, content: await storedContent(file), translations: units.map(translationOf) };
    const { content, broken } = await ask("editor/save", direction, fields);
    if (broken.length) return reportBroken(broken.flatMap((unit) => units[unit].filter((row) => row.own)));
    const url = URL.createObjectURL(new Blob([Uint8Array.from(atob(content), (character) => character.charCodeAt(0))]));
    const download = file.name.replace(/\.pot$/i, ".po").replace(/(\.[^.]*)?$/, (suffix) => `.${direction.target.code}${suffix}`);
    element("a", { href: url, download }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
    hideProblem("file");
    say(`Downloaded ${download}.`);
  } catch (problem) {
    showProblem("file", problem, downloadFile);
  }
}

/** Returns what the server needs to write one text of the file, and its note for a reviewer. */
function translationOf(rows) {
  const verdicts = rows.map(verdictOf).filter(Boolean);
  const isApproved = (row) => row.isConfirmed || (verdictOf(row)?.is_identical && !verdictOf(row).warnings.length);
  const all = (name) => [...new Set(verdicts.flatMap((verdict) => verdict[name]))];
  return {
    text: joined(rows),
    is_approved: rows.every(isApproved),
    origin: rows.some((row) => row.own) ? "editor" : rows.every((row) => row.machine.origin === "memory") ? "memory" : "model",
    confidence: Math.min(1, ...verdicts.map(({ confidence }) => confidence)),
    ...Object.fromEntries(["warnings", "omitted_words", "added_words"].map((name) => [name, all(name)])),
  };
}

function reportBroken(rows) {
  for (const row of rows) update(row, { breaksFile: true });
  const message = `Nothing was downloaded, since ${counted(rows.length, "translation")} would break the file. Mend the tags or placeholders where marked.`;
  showProblem("file", { message }, downloadFile);
  focusRow(rows[0], "target");
}
