// Shows the one problem that stands in the user's way, with a way to try again.

import { byId } from "./dom.js";
import { useKey } from "./server.js";
import { rememberedKey } from "./storage.js";

let shown = null;

/** Shows a problem. `owner` names who may take it down again, and `retry` is called when the user asks for that. */
export function showProblem(owner, { kind, message }, retry) {
  const needsKey = kind === "noKey" || kind === "wrongKey";
  const isNew = shown?.message !== message;
  shown = { owner, message, retry };
  byId("problem").hidden = false;
  byId("key-label").hidden = !needsKey;
  byId("encoding-label").hidden = kind !== "encoding";
  byId("retry").hidden = !retry;
  if (isNew) byId("problem-text").textContent = message;
}

export function hideProblem(owner = shown?.owner) {
  if (!shown || shown.owner !== owner) return;
  shown = null;
  const hadFocus = byId("problem").contains(document.activeElement);
  byId("problem").hidden = true;
  byId("problem-text").textContent = "";
  if (hadFocus) (document.querySelector(".active textarea") ?? document.querySelector("textarea")).focus();
}

export function startProblems() {
  useKey((byId("key").value = rememberedKey()));
  byId("problem-close").onclick = () => hideProblem();
  byId("problem").onsubmit = (event) => {
    event.preventDefault();
    useKey(rememberedKey(byId("key").value.trim()));
    const { retry } = shown;
    hideProblem();
    retry?.();
  };
}
