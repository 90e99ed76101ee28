// Keeps the work in the browser, so that it outlasts a reload. All tabs of one server show the same work.
// The rows go into localStorage, which is written at once even as the page closes. Files are too large for it.

import { changed, work } from "./work.js";

const NAME = "nmt-editor-1";
const PAUSE_MS = 300;
let saved = null;
let timer = null;
let hasHeardOfOthers = false;

/** Whether another tab is at work, so that this one only shows what that one saves. */
export const isFollowing = () => hasHeardOfOthers && !document.hasFocus();

/** Restores the work, and from then on follows other tabs. `onFailure` is called if the browser keeps nothing. */
export function startStorage(onFailure) {
  const save = () => {
    clearTimeout(timer);
    timer = null;
    const text = JSON.stringify(work);
    if (text === saved || isFollowing()) return;
    try {
      localStorage.setItem(NAME, text);
      saved = text;
    } catch {
      onFailure();
    }
  };
  restore();
  addEventListener("storage", (event) => {
    if (event.key !== NAME || !event.newValue) return;
    hasHeardOfOthers = true;
    restore();
  });
  for (const name of ["input", "click", "keydown", "drop"]) addEventListener(name, () => (hasHeardOfOthers = false), true);
  addEventListener("pagehide", () => timer && save());
  document.addEventListener("visibilitychange", () => timer && save());
  return () => (timer ??= setTimeout(save, PAUSE_MS));
}

function restore() {
  try {
    Object.assign(work, JSON.parse(localStorage.getItem(NAME)));
  } catch {
    // Storage is off or damaged. Saving will report the first, and mend the second.
  }
  saved = JSON.stringify(work);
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
