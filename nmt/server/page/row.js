// Draws one sentence: its two fields, its notes, and while it is the active one its alternatives and its map.

import { fetchAttention, knownAttention, litWords, mapOf, placesOf } from "./attention.js";
import { Completion } from "./completion.js";
import { button, element, icon, inLanguage, watcher } from "./dom.js";
import { Field, patternMarks, wordMarks } from "./field.js";
import { matchOf, originOf, reasonsOf, usageOf } from "./notes.js";
import { link } from "./sync.js";
import { changed, isCurrent, needsLook, sourceOf, targetOf, verdictOf, work } from "./work.js";

const TAG = /<\/?[A-Za-z][^<>]*>/g;
const ATTENTION_PAUSE_MS = 120;
let showsMap = false; // The map stays open as the user goes from sentence to sentence.

export class RowView {
  isActive = false;
  #pointed = null; // the offset in the translation that the pointer is on
  #isHovered = false;
  #attention = { key: null, problem: null, timer: null };
  #watch = Object.fromEntries(["row", "notes", "match", "choices", "offer", "map"].map((part) => [part, watcher()]));

  /** `onConfirm` is called when the user presses the row's button. */
  constructor(row, onConfirm) {
    this.row = row;
    [this.source, this.target] = [new Field("source"), new Field("target")];
    this.completion = new Completion(row, this.target, () => this.paint());
    this.number = element("span", { className: "number", ariaHidden: "true" });
    this.confirm = button({ className: "confirm" }, onConfirm, icon("check"));
    this.origin = element("p", { className: "origin" });
    this.reasons = element("ul", { className: "reasons" });
    this.offer = element("div", { className: "offer" });
    this.choices = element("div", { className: "choices", role: "group", ariaLabel: "Alternatives" });
    this.mapButton = button({ className: "quiet map-button" }, toggleMap, icon("map"), "Map");
    this.mapButton.ariaLabel = "Attention map";
    this.match = element("div", { className: "matches" });
    this.map = element("div", { className: "map-panel" });
    const notes = element("div", { className: "notes", id: `notes-${row.id}` }, this.origin, this.reasons);
    const usage = usageOf(row) && element("p", { className: "usage" }, usageOf(row));
    const left = element("div", { className: "side left" }, this.number, this.source.root, usage);
    const under = element("div", { className: "under" }, notes, this.offer, this.mapButton);
    const right = element("div", { className: "side right" }, this.target.root, this.confirm, under, this.choices);
    this.root = element("li", { className: "row" }, left, right, this.match, this.map);

    this.source.input.readOnly = row.unit !== undefined;
    this.source.input.spellcheck = false;
    this.target.input.setAttribute("aria-describedby", notes.id);
    this.target.input.ariaAutoComplete = "inline";
    this.target.input.onpointermove = (event) => this.#point(true, this.target.markAt("word", event.clientX, event.clientY));
    this.target.input.onpointerleave = () => this.#point(false, null);
  }

  /** Draws the row if anything that it shows has changed. */
  draw(index) {
    const { row, isActive } = this;
    const [kind, name, detail] = originOf(row);
    const state = [row.source, row.own, row.ownFor, row.machine, row.problem, row.breaksFile, kind, name, detail, work.direction];
    this.#watch.row([...state, index, isActive, isActive && showsMap, link.hasFailed], () => {
      this.#drawFields(index, kind);
      this.#watch.notes(state, () => {
        this.origin.replaceChildren(...(kind ? [element("b", {}, name), ` ${detail ?? ""}`] : []));
        this.reasons.replaceChildren(...reasonsOf(row));
      });
      this.#drawChoices();
      this.paint();
    });
  }

  #drawFields(index, kind) {
    const { row, source, target } = this;
    this.root.className = ["row", kind, this.isActive && "active", needsLook(row) && "flagged"].filter(Boolean).join(" ");
    this.number.textContent = index + 1;
    source.setLanguage(work.direction.source);
    target.setLanguage(work.direction.target);
    source.input.ariaLabel = `Source, sentence ${index + 1}`;
    source.input.placeholder = index ? "" : "Type or paste a text, or drop a PO, XLIFF, HTML or SRT file here.";
    target.input.ariaLabel = `Translation, sentence ${index + 1}`;
    target.input.ariaBusy = String(kind === "waiting");
    target.input.readOnly = !sourceOf(row) && row.own === null;
    source.setText(row.source);
    // The last translation stays, greyed out, only while its successor is on the way.
    target.setText(row.own ?? targetOf(row) ?? (kind === "waiting" && !link.isSlow ? (row.machine?.text ?? "") : ""));
    this.confirm.hidden = !sourceOf(row) || targetOf(row) === null;
    this.confirm.ariaLabel = `Confirm sentence ${index + 1}`;
    this.confirm.ariaPressed = String(row.isConfirmed);
    this.confirm.title = row.isConfirmed ? "Take the confirmation back" : "Confirm (Ctrl+Enter)";
    this.mapButton.hidden = this.confirm.hidden;
    this.mapButton.tabIndex = this.isActive ? 0 : -1;
    this.mapButton.ariaExpanded = String(this.isActive && showsMap);
  }

  #drawChoices() {
    const { row, isActive } = this;
    const machine = isCurrent(row) ? row.machine : null;
    const use = (text) => this.target.type(text);
    // A pair that is identical only repeats the row, and a confirmed row needs no help.
    const isHelpful = ({ percent, target }) => (percent < 100 ? isActive || !row.isConfirmed : isActive && !(row.isConfirmed && target === row.own));
    const matches = machine?.matches.filter(isHelpful) ?? [];
    this.#watch.match([JSON.stringify(matches)], () => this.match.replaceChildren(...matches.map((match) => matchOf(match, use))));

    const versions = isActive && machine && !row.isConfirmed ? [machine, ...(machine.alternatives ?? [])] : [];
    const texts = versions.map(({ text }) => text).filter((text) => text !== targetOf(row) && text !== matches[0]?.target);
    this.#watch.choices([...texts, verdictOf(row)?.text], () => {
      const present = new Set((verdictOf(row) ?? machine)?.text.split(/\s+/));
      const stressed = (text) => text.split(/(\s+)/).map((word) => (word.trim() && !present.has(word) ? element("b", {}, word) : word));
      const choice = (text) => button({ className: "choice" }, () => use(text), inLanguage("span", work.direction.target, ...stressed(text)));
      this.choices.replaceChildren(...(texts.length ? [element("span", { className: "label" }, "Alternatives"), ...texts.map(choice)] : []));
    });
  }

  /** Draws what follows the caret and the pointer: the marks, the offer and the map. */
  paint() {
    const { row, source, target, completion } = this;
    const [sourceText, targetText, verdict] = [source.input.value, target.input.value, verdictOf(row)];
    const sourceMarks = [...patternMarks(sourceText, TAG, "tag"), ...wordMarks(sourceText, verdict?.omitted_words ?? [], "suspect")];
    const targetMarks = [...patternMarks(targetText, TAG, "tag"), ...wordMarks(targetText, verdict?.added_words ?? [], "suspect")];
    const attention = this.isActive || this.#isHovered ? this.#currentAttention() : null;
    if (attention && row.own !== "") {
      const places = placesOf(attention.target, targetText);
      const offset = this.#pointed ?? target.caret;
      // Between a word and its full stop, the caret is on the word.
      const isOn = ({ start, end }) => start <= offset && (offset < end || (offset === end && this.#pointed === null));
      const index = offset === null ? -1 : places.findIndex(isOn);
      targetMarks.push(...places.map((place, at) => ({ ...place, name: at === index ? "word pointed" : "word" })));
      if (index >= 0) sourceMarks.push(...litWords(attention, index, sourceText));
    }
    const { rest, isAtEnd } = completion;
    source.paint(sourceMarks);
    target.paint(targetMarks, isAtEnd ? rest : "");
    this.#watch.offer([isAtEnd ? Boolean(rest) : rest], () => this.offer.replaceChildren(...(rest ? this.#offerButtons(rest, isAtEnd) : [])));
    this.#drawMap(attention);
  }

  #offerButtons(rest, isAtEnd) {
    const take = (isOneWord, key, ...label) =>
      button({ tabIndex: -1 }, () => this.completion.take(isOneWord), ...label, element("kbd", { ariaHidden: "true" }, key));
    if (!isAtEnd) return [take(false, "Alt Enter", "Go on with", inLanguage("q", work.direction.target, rest.trim()))];
    return [take(false, "Tab", "Take all"), take(true, work.direction.target.dir === "rtl" ? "←" : "→", "Take a word")];
  }

  #drawMap(attention) {
    const isShown = this.isActive && showsMap && Boolean(sourceOf(this.row));
    const reason = this.#attention.problem ?? (targetOf(this.row) === null ? "There is no translation to draw a map of." : "Drawing the map…");
    this.#watch.map([isShown && (attention ?? reason)], () => {
      if (!isShown) return this.map.replaceChildren();
      // The old map stays, greyed out, while the user types, so that the page does not jump.
      const isAwaited = !attention && !this.#attention.problem && targetOf(this.row) !== null;
      this.map.ariaBusy = String(isAwaited);
      if (isAwaited && this.map.querySelector("table")) return;
      this.map.replaceChildren(...(attention ? mapOf(attention, work.direction) : [element("p", { className: "hint" }, reason)]));
      if (document.activeElement === this.mapButton) this.map.scrollIntoView({ block: "nearest" });
    });
  }

  /** Returns the attention for the present pair, or asks for it and paints again when it has come. */
  #currentAttention() {
    const pair = [work.direction, sourceOf(this.row), targetOf(this.row)];
    const [state, key, found] = [this.#attention, JSON.stringify([pair, link.hasFailed, showsMap]), knownAttention(...pair)];
    if (found) state.key = null;
    if (found || state.key === key) return found;
    clearTimeout(state.timer);
    Object.assign(state, { key, problem: null });
    if (!pair[1] || !pair[2]) return null;
    state.timer = setTimeout(async () => {
      try {
        if (!knownAttention(...pair)) await fetchAttention(...pair);
      } catch (problem) {
        if (state.key === key) state.problem = `There is no map. ${problem.message}`;
      }
      this.paint();
    }, ATTENTION_PAUSE_MS);
    return null;
  }

  #point(isHovered, offset) {
    if (this.#isHovered === isHovered && this.#pointed === offset) return;
    [this.#isHovered, this.#pointed] = [isHovered, offset];
    this.paint();
  }
}

function toggleMap(event) {
  showsMap = event.currentTarget.ariaExpanded !== "true";
  changed();
}
