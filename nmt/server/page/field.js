// A text field that can mark words and show ghost text.
//
// It is a plain textarea, so that input methods, undo, spell checking and screen readers work as everywhere. Behind it
// lies an invisible copy of its text, which carries the marks and the ghost text, and gives the field its height.

import { element } from "./dom.js";

export class Field {
  isComposing = false;

  constructor(className) {
    this.input = element("textarea", { rows: 1, autocomplete: "off" });
    this.copy = element("div", { className: "copy", ariaHidden: "true" });
    this.root = element("div", { className: `field ${className}` }, this.copy, this.input);
    this.input.addEventListener("compositionstart", () => (this.isComposing = true));
    this.input.addEventListener("compositionend", () => (this.isComposing = false));
  }

  get hasFocus() {
    return document.activeElement === this.input;
  }

  /** The caret's offset, or null if the field has no focus or some text is selected. */
  get caret() {
    const { selectionStart, selectionEnd } = this.input;
    return this.hasFocus && selectionStart === selectionEnd ? selectionEnd : null;
  }

  focus(offset = this.input.value.length) {
    this.input.focus();
    this.input.setSelectionRange(offset, offset);
  }

  setLanguage({ tag, dir }) {
    Object.assign(this.root, { lang: tag, dir });
  }

  setText(text) {
    if (this.input.value !== text && !this.isComposing) this.input.value = text;
  }

  /** Replaces the text from an offset on as if the user had typed it, so that Ctrl+Z takes it back. */
  type(text, start = 0) {
    if (this.isComposing) this.input.blur(); // This has the input method hand over what it holds.
    this.input.focus();
    this.input.setSelectionRange(start, this.input.value.length);
    if (document.execCommand("insertText", false, text)) return;
    this.input.setRangeText(text, start, this.input.value.length, "end");
    this.input.dispatchEvent(new Event("input"));
  }

  /** Draws marks, each `{start, end, name}` with an optional `strength` from 0 to 1, and ghost text after the end. */
  paint(marks, ghost = "") {
    const text = this.input.value;
    const cuts = [...new Set([0, text.length, ...marks.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
    const stretches = cuts.slice(1).map((end, index) => {
      const over = marks.filter((mark) => mark.start <= cuts[index] && end <= mark.end);
      const stretch = element("span", { className: over.map(({ name }) => name).join(" ") }, text.slice(cuts[index], end));
      for (const { strength } of over) if (strength) stretch.style.setProperty("--strength", strength);
      stretch.dataset.start = cuts[index];
      return stretch;
    });
    // A word that is being typed must wrap as it does in the textarea, which does not know the ghost text.
    const rest = ghost ? [element("wbr"), element("span", { className: "ghost" }, ghost)] : [];
    this.copy.replaceChildren(...stretches, ...rest);
  }

  /** Returns the offset of the mark of this name that is at a point of the window, or null. */
  markAt(name, x, y) {
    const holds = ({ left, right, top, bottom }) => left <= x && x <= right && top - 3 <= y && y <= bottom + 3;
    const found = [...this.copy.getElementsByClassName(name)].find((mark) => [...mark.getClientRects()].some(holds));
    return found ? Number(found.dataset.start) : null;
  }
}

/** Returns a mark for each place where one of these words stands whole, or else for where it stands at all. */
export function wordMarks(text, words, name) {
  return words.flatMap((word) => {
    const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    const whole = patternMarks(text, new RegExp(`(?<![\\p{L}\\p{M}])${literal}(?![\\p{L}\\p{M}])`, "giu"), name);
    return whole.length ? whole : patternMarks(text, new RegExp(literal, "giu"), name).slice(0, 1);
  });
}

export const patternMarks = (text, pattern, name) =>
  [...text.matchAll(pattern)].map((match) => ({ start: match.index, end: match.index + match[0].length, name }));
