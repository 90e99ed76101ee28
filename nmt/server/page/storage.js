// Keeps the work in the browser, so that it outlasts a reload. All tabs of one server show the same work.
// The rows go into localStorage, which is written at once even as the page closes. Files are too large for it.

import { changed, work } from "./work.js";

const NAME = "nmt-editor-1";
const PAUSE_MS = 300;
let stored = null; // the text in localStorage, as this tab last read or wrote it
let unchanged = null; // the work as it was then
let timer = null;
let hasUnsavedAct = false;
let hasHeardOfOthers = false;

/** Whether another tab is at work, so that this one only shows what that one saves. */
export const isFollowing = () => hasHeardOfOthers && !document.hasFocus();

/** Restores the work, and returns a function that has it saved soon. `onFailure` is called if the browser refuses. */
export function startStorage(onFailure) {
  let hasFailed = false;
  const saveNow = () => {
    clearTimeout(timer);
    timer = null;
    try {
      save();
      hasFailed = false;
    } catch {
      if (!hasFailed) onFailure();
      hasFailed = true;
    }
  };
  const saveSoon = () => (timer ??= setTimeout(saveNow, PAUSE_MS));
  const noteAct = () => {
    hasUnsavedAct = true;
    saveSoon();
  };
  try {
    restore();
  } catch {
    // Storage is off or damaged. Saving will report the first, and mend the second.
  }
  addEventListener("storage", followOthers);
  for (const name of ["input", "click", "keydown", "drop"]) {
    addEventListener(name, noteAct, true);
  }
  for (const name of ["blur", "pagehide", "visibilitychange"]) addEventListener(name, () => timer && saveNow());
  return saveSoon;
}

function save() {
  const text = JSON.stringify(work);
  if (text === unchanged) hasUnsavedAct = false;
  if (followOthers() || text === unchanged) return;
  localStorage.setItem(NAME, text);
  stored = unchanged = text;
  hasUnsavedAct = hasHeardOfOthers = false;
}

/** Takes over what another tab has saved, and says whether it did. What the user has just done here goes first. */
function followOthers() {
  if (hasUnsavedAct || [stored, null].includes(localStorage.getItem(NAME))) return false;
  hasHeardOfOthers = true;
  restore();
  return true;
}

function restore() {
  stored = localStorage.getItem(NAME);
  Object.assign(work, JSON.parse(stored));
  unchanged = JSON.stringify(work);
  changed();
}

/** Remembers the API key until the tab is closed, or returns the one that is remembered. */
export function rememberedKey(key) {
  try {
    if (key !== undefined) sessionStorage.setItem(NAME, key);
    return sessionStorage.getItem(NAME) ?? "";
  } catch {
    return key ?? "";
  }
}

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function files() {
  const opening = indexedDB.open(NAME);
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  return (await finished(opening)).transaction("files", "readwrite").objectStore("files");
}

export const keepFile = async (id, content) => finished((await files()).put(content, id));
export const keptFile = async (id) => finished((await files()).get(id));

/** Deletes the files that neither the work nor a step of undoing needs. */
export async function dropUnusedFiles() {
  const store = await files();
  const ids = await finished(store.getAllKeys());
  const used = [work, ...work.undo].map(({ file }) => file?.id);
  for (const id of ids) if (!used.includes(id)) store.delete(id);
}
