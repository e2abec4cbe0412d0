import { percent } from "../figures.js";
import { placedName } from "../names.js";
import { element } from "./dom.js";

/**
 * A percentage over a bar of that length.
 * @param {number} part
 * @param {number} whole
 */
export function shareBar(part, whole) {
  const bar = element("span", { className: "bar" }, percent(part, whole));
  bar.style.setProperty("--share", `${Math.min(100, Math.abs((100 * part) / whole) || 0)}%`);
  return bar;
}

/**
 * @param {Graph} graph
 * @param {number} func
 * @param {number} room
 */
export function functionName({ names, libraries, places }, func, room) {
  const title = [names[func], libraries[func], places[func]].filter(Boolean).join("\n");
  return element("span", { title }, placedName(names[func], places[func], room) || "(no name)");
}

/**
 * The lines of a tooltip or a card: name, origin and figures.
 * @param {string} name
 * @param {string[]} origin
 * @param {string[]} figures
 */
export const cardLines = (name, origin, figures) => [
  element("div", { className: "title" }, name),
  element("div", { className: "origin muted" }, [...new Set(origin)].filter(Boolean).join(" · ")),
  ...figures.map((line) => element("div", { className: "figures" }, line)),
];
