// Starts the editor, and runs the controls round the rows: the languages, the files, copying, clearing and undoing.

import { byId, counted, element, say, watcher } from "./dom.js";
import { downloadFile, openFile, reopenFile } from "./files.js";
import { showProblem, startProblems } from "./problems.js";
import { activeRow, drawRows, focusRow, isComposing, splitInto, startRows } from "./rows.js";
import { settings } from "./server.js";
import { dropUnusedFiles, startStorage } from "./storage.js";
import { link, startSync, sync } from "./sync.js";
import { changed, hasOwnWork, joined, needsLook, newRow, onChange, replaceWork, sentences, sourceOf, targetOf, undo, work } from "./work.js";

const UNKNOWN = { code: "", tag: "", name: "…", dir: "ltr", space: " " };
const watchLanguages = watcher();

const offered = (source, target) => settings.directions.find((each) => each.source.code === source && each.target.code === target);
const reversed = () => offered(work.direction.target.code, work.direction.source.code);

function draw() {
  const rows = sentences();
  const [missing, doubts] = [rows.filter((row) => targetOf(row) === null).length, rows.filter(needsLook).length];
  const confirmed = `${rows.filter((row) => row.isConfirmed).length} of ${rows.length} confirmed`;
  drawRows();
  watchLanguages([work.direction, settings.directions], drawLanguages);
  const swapHindrance = work.file ? "A file cannot be swapped." : reversed() ? "" : "This server has no model for the other direction.";
  Object.assign(byId("swap"), { ariaDisabled: String(Boolean(swapHindrance)), title: swapHindrance || "Swap the languages" });
  byId("progress").textContent = missing > 1 && !link.hasFailed ? `${missing} to translate…` : rows.length ? confirmed : "";
  byId("next-doubt").hidden = !doubts;
  byId("next-doubt").lastChild.textContent = `${doubts} to check`;
  byId("copy").disabled = byId("clear").disabled = !rows.length;
  byId("download").hidden = byId("file-notice").hidden = !work.file;
  if (work.file) {
    const { name, skipped } = work.file;
    const kept = skipped ? ` · ${counted(skipped, "text")} with a translation, a draft or a lock, left as it is` : "";
    byId("file-notice").replaceChildren(element("bdi", {}, name), kept);
  }
  byId("undo-notice").hidden = !work.undo.length;
  byId("undo-text").textContent = work.undo.at(-1)?.what ?? "";
}

function drawLanguages() {
  const { source, target } = work.direction;
  const directions = [...settings.directions, work.direction];
  const fill = (id, languages, chosen) => {
    const names = new Map(languages.map(({ code, name }) => [code, name]));
    byId(id).replaceChildren(...[...names].map(([code, name]) => new Option(name, code, false, code === chosen.code)));
  };
  fill("source-lang", directions.map((each) => each.source), source);
  fill("target-lang", directions.filter((each) => each.source.code === source.code).map((each) => each.target), target);
  byId("word-key").textContent = target.dir === "rtl" ? "←" : "→";
}

function connected() {
  const known = offered(work.direction.source.code, work.direction.target.code);
  if (known || !work.direction.source.code) work.direction = known ?? settings.directions[0];
  else startOver(`This server no longer translates ${work.direction.source.name} into ${work.direction.target.name}.`, settings.directions[0]);
  byId("learning").textContent = settings.suggestions
    ? "Each sentence that you confirm teaches the model at once."
    : "This server keeps no corrections, so confirming does not teach the model. Your work stays in this browser. " +
      "Whoever runs the server can turn corrections on.";
  changed();
}

/** Keeps the source's text, or with `textOf` another, and has it translated in another direction. */
function startOver(what, direction, textOf = sourceOf) {
  const rows = work.rows.map((row) => newRow({ source: textOf(row), gap: row.gap, isSplit: row.isSplit }));
  replaceWork(what, { rows, direction });
}

async function chooseLanguages() {
  const [source, target] = [byId("source-lang").value, byId("target-lang").value];
  const direction = offered(source, target) ?? settings.directions.find((each) => each.source.code === source);
  if (direction && work.file) await reopenFile(direction);
  else if (direction) startOver(hasOwnWork() && "The languages were changed.", direction);
  drawLanguages();
  sync();
}

function swap() {
  if (byId("swap").ariaDisabled === "true") return say(byId("swap").title);
  startOver("The two sides were swapped.", reversed(), (row) => targetOf(row) ?? sourceOf(row));
  sync();
}

async function copy() {
  const text = joined(work.rows).trim();
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served over plain HTTP from another machine has no clipboard object.
    const write = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", write);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", write);
    if (!isCopied) return say("The browser did not allow copying. Allow the clipboard for this page, and try again.");
  }
  const missing = sentences().filter((row) => targetOf(row) === null).length;
  say(missing ? `Copied, with ${counted(missing, "sentence")} still in ${work.direction.source.name}.` : "Copied.");
}

function goToNextDoubt() {
  const start = work.rows.indexOf(activeRow()) + 1;
  focusRow([...work.rows.slice(start), ...work.rows].find(needsLook), "target");
}

function thenFocus(change) {
  return () => {
    change();
    changed();
    focusRow(activeRow() ?? work.rows[0], "source");
    dropUnusedFiles().catch(() => {});
    sync();
  };
}

function listen() {
  byId("source-lang").onchange = byId("target-lang").onchange = chooseLanguages;
  byId("swap").onclick = swap;
  byId("copy").onclick = copy;
  byId("next-doubt").onclick = goToNextDoubt;
  byId("clear").onclick = thenFocus(() => replaceWork("The text was cleared.", { rows: [] }));
  byId("undo").onclick = thenFocus(undo);
  byId("forget").onclick = thenFocus(() => (work.undo = []));
  byId("download").onclick = downloadFile;
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    if (target.files.length) openFile(target.files[0]);
    target.value = "";
  };
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", name === "dragover");
      if (name === "drop") openFile(event.dataTransfer.files[0]);
    });
  }
  addEventListener("focus", sync);
}

const unsaved = "The browser cannot store this work, so a reload would lose it. Copy or download it before you leave.";
const saveSoon = startStorage(() => showProblem("storage", { message: unsaved }));
work.direction ??= { source: UNKNOWN, target: UNKNOWN };
onChange(draw);
onChange(saveSoon);
startProblems();
startRows();
listen();
startSync({ activeRow, isComposing, split: splitInto, connected });
if (!sentences().length) focusRow(work.rows[0], "source");
