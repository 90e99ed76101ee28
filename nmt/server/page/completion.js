// Offers the rest of a translation while the user types its start.

import { speak } from "./dom.js";
import { ask } from "./server.js";
import { link, reportFailure } from "./sync.js";
import { isCurrent, sourceOf, work } from "./work.js";

// While these are composed, the field holds sounds and not yet the words that are meant.
const CONVERTED = /^(zh|yue|ja|ko)\b/;

export class Completion {
  #whole = ""; // the model's last whole translation, which serves for as long as the user types along it
  #source = "";
  #typed = null; // the text before the caret, as the last keystroke left it
  #isAsking = false;

  /** `onChange` is called when there is a new offer. */
  constructor(row, field, onChange) {
    Object.assign(this, { row, field, onChange });
  }

  /** The text that would follow the caret, or "" if nothing is on offer. */
  get rest() {
    const { caret, input, isComposing } = this.field;
    if (caret === null || input.value.slice(0, caret) !== this.#typed || !this.#fits()) return "";
    if (isComposing && CONVERTED.test(work.direction.target.tag)) return "";
    return this.#whole.trimEnd() === input.value.trimEnd() ? "" : this.#whole.slice(caret);
  }

  /** Whether the offer only adds text. Otherwise it would replace what follows the caret. */
  get isAtEnd() {
    return this.field.caret === this.field.input.value.length;
  }

  /** Looks for a completion of the text before the caret. */
  async refresh() {
    const { caret, input } = this.field;
    this.#typed = caret === null ? null : input.value.slice(0, caret);
    if (this.#isAsking) return;
    this.#isAsking = true;
    try {
      let asked = null;
      while (this.#typed !== null && this.#typed !== asked && !this.#fits()) await this.#complete((asked = this.#typed));
    } catch (problem) {
      reportFailure(problem);
    } finally {
      this.#isAsking = false;
    }
    this.onChange();
  }

  /** Takes the whole offer, or only as far as the end of its first word. */
  take(isOneWord) {
    const { rest } = this;
    if (rest) this.field.type(isOneWord ? firstWord(rest, work.direction.target) : rest, this.field.caret);
  }

  dismiss() {
    this.#typed = null;
    this.onChange();
  }

  /** Drops the last answer, which a correction may have made stale. */
  forget() {
    this.#source = "";
  }

  #fits() {
    return this.#source === sourceOf(this.row) && this.#whole.startsWith(this.#typed);
  }

  async #complete(prefix) {
    const [q, { machine }] = [sourceOf(this.row), this.row];
    if (isCurrent(this.row) && machine.text.startsWith(prefix)) this.#whole = machine.text;
    else if (!q || link.hasFailed) return;
    else this.#whole = (await ask("translate", work.direction, { q, prefix })).translatedText;
    this.#source = q;
    if (this.rest) speak(`${this.isAtEnd ? "Tab adds" : "Alt+Enter goes on with"}: ${this.rest}`);
  }
}

function firstWord(text, { space, tag }) {
  if (space || !Intl.Segmenter) return text.match(space ? /^\s*\S*\s?/ : /^\s*./su)[0];
  const word = [...new Intl.Segmenter(tag, { granularity: "word" }).segment(text)].find(({ segment }) => segment.trim());
  return word ? text.slice(0, word.index + word.segment.length) : text;
}
