"use strict";
// Text reaches the page only as text nodes, so nothing that is typed or translated becomes markup.

const WARNINGS = {
  doubtful: "The model is unsure, or the text is unlike its corpus.",
  omitted: "A word that matters has no translation.",
  added: "A word that matters has nothing behind it in the source.",
  repaired: "A name, number, code or lost word was put back, perhaps in the wrong place.",
  tags: "The place of a tag is a guess.",
  changed: "Digits, placeholders, tags or brackets differ from the source.",
  alphabets: "A word mixes two alphabets.",
  cut: "A long sentence was translated in parts.",
  repeats: "The translation repeats itself.",
  length: "The translation is far shorter or longer than expected.",
  unknown: "The model cannot read one of the characters.",
  glossary: "The approved translation lacks a term of the glossary.",
  copied: "The source was copied.",
};
const PAUSE_MS = 250;
const LEAST_PRINTED_WEIGHT = 0.1;

const [pair, key, text, translation, problem, lines] = ["pair", "key", "text", "translation", "problem", "lines"].map(
  (id) => document.getElementById(id),
);
let timer;
let isStale = false;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

const percent = (share) => `${Math.round(100 * share)}%`;
const inLanguage = (name, lang, content) => element(name, { dir: "auto", lang }, content);

async function ask(path, options) {
  const response = await fetch(path, options);
  const answer = await response.json();
  if (response.status === 403) document.getElementById("key-label").hidden = false;
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function heatMap({ source, target, weights }, from, into, direction) {
  const label = (piece, scope, lang) => element("th", { scope }, inLanguage("bdi", lang, piece.replace(/^▁(?=.)/, "")));
  const cell = (weight) => {
    const made = element("td", { title: percent(weight) }, weight < LEAST_PRINTED_WEIGHT ? "" : Math.round(100 * weight));
    made.style.setProperty("--weight", 0.8 * weight);
    return made;
  };
  const head = element("tr", {}, element("td"), ...source.map((piece) => label(piece, "col", from)));
  const rows = weights.map((row, place) => element("tr", {}, label(target[place], "row", into), ...row.map(cell)));
  const caption = element("caption", { dir: "ltr" }, "Attention, in percent");
  const table = element("table", {}, caption, element("thead", {}, head), element("tbody", {}, ...rows));
  return element("div", { className: "map", dir: direction, tabIndex: 0, role: "group", ariaLabel: "Attention" }, table);
}

function showLine(line, from, into) {
  const facts = element("dl");
  const add = (title, values) => values.length && facts.append(element("dt", {}, title), ...values);
  const plain = (content) => element("dd", {}, content);
  add(line.origin === "memory" ? "From the memory" : "From the model", [inLanguage("dd", into, line.text)]);
  add("Confidence", [plain(percent(line.confidence))]);
  add("Warnings", line.warnings.map((code) => plain(WARNINGS[code] ?? code)));
  add("Omitted", line.omitted_words.map((word) => inLanguage("dd", from, word)));
  add("Added", line.added_words.map((word) => inLanguage("dd", into, word)));
  add("Alternatives", line.alternatives.map((other) => inLanguage("dd", into, other)));
  for (const { source, target, similarity } of line.origin === "memory" ? [] : line.matches) {
    add(`Memory match, ${percent(similarity)}`, [inLanguage("dd", from, source), inLanguage("dd", into, target)]);
  }
  const heading = inLanguage("h2", from, line.source);
  const section = lines.appendChild(element("section", {}, heading, facts));
  if (line.attention) section.append(heatMap(line.attention, from, into, getComputedStyle(heading).direction));
}

function show(answer, trouble, from, into) {
  problem.textContent = trouble;
  translation.textContent = answer?.translatedText ?? "";
  lines.replaceChildren();
  for (const line of answer?.lines ?? []) showLine(line, from, into);
}

// One request at a time, so that fast typing never fills the server's queue.
async function update() {
  isStale = true;
  if (translation.ariaBusy === "true") return;
  translation.ariaBusy = "true";
  while (isStale) {
    isStale = false;
    await translate();
  }
  translation.ariaBusy = "false";
}

async function translate() {
  const [source, target] = pair.value.split("|");
  [text.lang, translation.lang] = [source, target];
  if (!text.value.trim()) return show(null, "");
  const body = JSON.stringify({ q: text.value, source, target, alternatives: 3, api_key: key.value });
  try {
    const answer = await ask("explain", { method: "POST", headers: { "Content-Type": "application/json" }, body });
    show(answer, "", source, target);
  } catch (error) {
    show(null, `Not translated: ${error.message}`);
  }
}

async function start() {
  const languages = await ask("languages");
  const title = (code) => `${languages.find((each) => each.code === code).name} (${code})`;
  for (const { code, targets } of languages) {
    pair.append(...targets.map((target) => new Option(`${title(code)} → ${title(target)}`, `${code}|${target}`)));
  }
  for (const field of [pair, key, text]) {
    field.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(update, PAUSE_MS);
    });
  }
  await update();
}

start().catch((error) => show(null, `The server does not answer: ${error.message}`));
