// Fetches which source words the model attends to for each word of a translation, and draws that as marks or as a map.

import { element, inLanguage } from "./dom.js";
import { ask } from "./server.js";

const MAX_REMEMBERED = 200;
const LEAST_LIT = 0.25; // of the strongest weight of a word
const LEAST_PRINTED = 0.1;
const MOST_LEVEL_LABELS = 12;
const known = new Map();

const keyOf = ({ source, target }, q, s) => JSON.stringify([source.code, target.code, q, s]);

export function rememberAttention(direction, q, s, attention) {
  if (known.size >= MAX_REMEMBERED) known.delete(known.keys().next().value);
  known.set(keyOf(direction, q, s), attention);
}

/** Returns `{source, target, weights}` for a pair if that is at hand: two lists of words, and weights[target][source]. */
export const knownAttention = (direction, q, s) => known.get(keyOf(direction, q, s));

export async function fetchAttention(direction, q, s) {
  rememberAttention(direction, q, s, await ask("editor/attention", direction, { q, s }));
}

/** Returns where each of a text's words stands in it. */
export function placesOf(words, text) {
  let end = 0;
  return words.map((word) => {
    const start = text.indexOf(word, end);
    if (start < 0) return { start: end, end };
    end = start + word.length;
    return { start, end };
  });
}

/** Returns marks for the source words that one word of the translation attended to. */
export function litWords({ source, weights }, index, text) {
  const strongest = Math.max(...weights[index]);
  return placesOf(source, text)
    .map((place, column) => ({ ...place, name: "lit", strength: weights[index][column] / strongest }))
    .filter(({ strength }) => strength >= LEAST_LIT);
}

/** Returns the whole map as a table, whose labels stay in view as it scrolls. */
export function mapOf({ source, target, weights }, direction) {
  const label = (word, scope, language) => element("th", { scope, title: word }, inLanguage("span", language, word));
  const cell = (weight, className = "") => {
    const percent = String(Math.round(100 * weight));
    const made = element("td", { className, title: `${percent}%` }, weight >= LEAST_PRINTED && percent);
    made.style.setProperty("--weight", weight);
    made.classList.toggle("strong", weight > 0.6);
    return made;
  };
  const rows = weights.map((row, index) => {
    const elsewhere = Math.max(0, 1 - row.reduce((sum, weight) => sum + weight, 0));
    const cells = [...row.map((weight) => cell(weight)), cell(elsewhere, "elsewhere")];
    return element("tr", {}, label(target[index], "row", direction.target), ...cells);
  });
  const last = element("th", { scope: "col", className: "elsewhere" }, element("span", {}, "elsewhere"));
  const head = element("tr", {}, element("td"), ...source.map((word) => label(word, "col", direction.source)), last);
  const className = source.length > MOST_LEVEL_LABELS ? "upright" : "";
  const table = element("table", { className }, element("thead", {}, head), element("tbody", {}, ...rows));
  const frame = { className: "map", dir: direction.source.dir, tabIndex: 0, role: "group", ariaLabel: "Attention map" };
  const caption =
    "Each row shows, in percent, where the model looks as it writes that word. " +
    "“Elsewhere” is the end of the sentence, or a stored translation that it was reading.";
  return [element("div", frame, table), element("p", { className: "hint" }, caption)];
}
