// Says in plain words where a translation comes from, why it may be wrong, and what the memory has for it.

import { button, element, icon, inLanguage } from "./dom.js";
import { link } from "./sync.js";
import { isCurrent, isOutdated, sourceOf, verdictOf, work } from "./work.js";

const REASONS = {
  doubtful: "The model is unsure of this sentence.",
  omitted: "Part of the source seems to be left out.",
  added: "The translation seems to say something that the source does not.",
  repaired: "A name, number, code or lost word was put back. Check its place.",
  tags: "The place of a tag is a guess.",
  changed: "Numbers, placeholders or brackets differ from the source.",
  alphabets: "A word mixes two alphabets.",
  cut: "This long sentence was translated in parts. Check where they meet.",
  repeats: "The translation repeats itself.",
  length: "The translation is far shorter or longer than expected.",
  unknown: "The model cannot read one of the characters.",
  glossary: "A term of the glossary is missing.",
  copied: "The source was copied, and not translated.",
};
const PLURAL_FORMS = { zero: "0", one: "1", two: "2", few: "a few", many: "many", other: "other numbers" };

/** Returns the kind of a row's translation, its name, and a detail. */
export function originOf(row) {
  if (row.isConfirmed) {
    const isWaiting = work.outbox.some(({ id }) => id === row.id);
    const detail = isWaiting ? "not learnt yet" : row.isLearnt ? "learnt" : "kept in this browser only";
    return ["confirmed", "Confirmed", detail];
  }
  if (row.own !== null) return ["edited", verdictOf(row) ? "Your choice" : "Edited"];
  if (!sourceOf(row)) return [];
  if (!isCurrent(row)) {
    if (link.hasFailed || row.problem) return ["missing", "Not translated"];
    return ["waiting", link.isSlow ? "Still waiting for the server…" : "Translating…"];
  }
  const { origin, is_identical, matches, confidence } = row.machine;
  if (is_identical) return ["memory", "Memory", "100% match"];
  if (origin === "memory") return ["memory", "Memory, adapted", matches.length ? `${matches[0].percent}% match` : ""];
  return ["model", "Model", `confidence ${Math.min(99, Math.round(100 * confidence))}%`];
}

/** Returns what a file says about a text: its context, and the plural form that is wanted. */
export function usageOf({ usage: [context, category] = [] }) {
  return [context && `Context: ${context}`, category && `Form for ${PLURAL_FORMS[category] ?? category}`].filter(Boolean).join(" · ");
}

/** Returns a list item for each reason to look at a row. */
export function reasonsOf(row) {
  const item = (...content) => element("li", {}, icon("flag"), element("span", {}, ...content));
  const quoted = (words, language) => words.flatMap((word, index) => [index ? ", " : "", "“", inLanguage("bdi", language, word), "”"]);
  const { warnings = [], omitted_words, added_words } = verdictOf(row) ?? {};
  const reasons = warnings.map((code) => {
    if (code === "omitted" && omitted_words.length) return item("Seems to be left out: ", ...quoted(omitted_words, work.direction.source));
    if (code === "added" && added_words.length) return item("Not in the source: ", ...quoted(added_words, work.direction.target));
    return item(REASONS[code] ?? code);
  });
  if (isOutdated(row)) reasons.push(item("The source has changed since you wrote this translation."));
  if (row.breaksFile) reasons.push(item("The tags or placeholders are not those of the source. Make them the same."));
  if (row.problem) reasons.push(item(row.problem));
  return reasons;
}

/** Returns a stored pair, with what its source has in the place of this sentence's words. `use` takes its target. */
export function matchOf({ target, percent, differences }, use) {
  const tags = { same: "span", stored: "del", new: "ins" };
  const source = inLanguage("p", work.direction.source, ...differences.map(([kind, text]) => element(tags[kind], {}, text)));
  const title = "Struck words are only in the stored sentence, and underlined ones only in yours.";
  const label = element("span", { className: "label" }, `Memory ${percent}%`);
  const taken = button({ className: "choice", title: "Use the stored translation" }, () => use(target), inLanguage("span", work.direction.target, target));
  return element("div", { className: "match" }, element("div", { title }, label, source), taken);
}
