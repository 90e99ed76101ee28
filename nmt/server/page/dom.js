// Builds elements. Text reaches the page only as text nodes, so nothing that is typed or translated becomes markup.

const SVG = "http://www.w3.org/2000/svg";
const SECONDS_SHOWN = 5;
let fading;

export const byId = (id) => document.getElementById(id);

/** Returns an element with these properties. Children that are false, null or empty are left out. */
export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS(SVG, tag));
  use.setAttribute("href", `#i-${name}`);
  svg.ariaHidden = "true";
  svg.append(use);
  return svg;
}

export const button = (properties, onclick, ...children) =>
  element("button", { type: "button", onclick, ...properties }, ...children);

/** Returns an element whose direction is that of its language, whatever its first letter is. */
export const inLanguage = (name, { tag, dir }, ...children) => element(name, { lang: tag, dir }, ...children);

/** Returns a function that runs its second argument only if the values in its first have changed since the last call. */
export function watcher() {
  let last = null;
  return (values, run) => {
    if (last?.length === values.length && values.every((value, index) => value === last[index])) return;
    last = values;
    run();
  };
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Shows a short message for a few seconds. */
export function say(message) {
  byId("said").textContent = message;
  clearTimeout(fading);
  fading = setTimeout(() => (byId("said").textContent = ""), 1000 * SECONDS_SHOWN);
}

/** Has a screen reader say something that others can see. */
export function speak(message) {
  byId("spoken").textContent = message;
}
