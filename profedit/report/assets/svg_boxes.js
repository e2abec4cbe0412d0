// The boxes of an SVG flame graph: read from the picture, and laid out anew for a zoom or a width.

import { placedName } from "./names.js";

/**
 * @typedef {object} Box
 * @property {Element} element
 * @property {string} name
 * @property {string} figures
 * @property {string} library
 * @property {string} place
 * @property {number} weight
 * @property {number} start In weight, from the root's start.
 * @property {number} depth
 * @property {Box | undefined} parent
 * @property {Box[]} children
 * @property {number} x In pixels, as last laid out.
 * @property {number} width 0 outside the zoom.
 */

/**
 * The root is first, and a box's subtree follows it.
 * @param {Element} group
 * @param {number} rowHeight
 */
export function readBoxes(group, rowHeight) {
  /** @type {Box[]} */
  const path = [];
  const drawn = Number(group.firstElementChild?.getAttribute("width"));
  return [...group.children].map((element) => {
    const tooltip = element.firstElementChild?.textContent ?? "";
    const [name, figures, library = "", place = ""] = tooltip.split("\n");
    const [x, y, width, weight] = ["x", "y", "width", "data-weight"].map((key) =>
      Number(element.getAttribute(key)),
    );
    const depth = y / rowHeight;
    const start = depth ? (x / drawn) * path[0].weight : 0;
    const parent = path[depth - 1];
    const texts = { name, figures, library, place };
    path[depth] = { element, ...texts, weight, start, depth, parent, children: [], x, width };
    parent?.children.push(path[depth]);
    return path[depth];
  });
}

/**
 * @param {Box} box
 * @param {number} room In letters.
 * @param {number} baseline
 */
function relabel({ element, name, place }, room, baseline) {
  element.children[2]?.remove();
  if (room < Math.min(name.length, 3)) return;
  const text = document.createElementNS(element.namespaceURI, "text");
  text.setAttribute("x", "4");
  text.setAttribute("y", `${baseline}`);
  text.textContent = placedName(name, place, room);
  element.append(text);
}

/**
 * Make `zoomed` and its callers as wide as the graph. Returns the height of what is shown.
 * @param {Box[]} boxes
 * @param {Box} zoomed
 * @param {{width: number, row: number, letter: number}} sizes
 */
export function layOut(boxes, zoomed, { width, row, letter }) {
  const callers = new Set();
  for (let box = zoomed.parent; box; box = box.parent) callers.add(box);
  const [inside, scale] = [new Set(), width / zoomed.weight];
  let deepest = 0;
  for (const box of boxes) {
    const { element } = box;
    if (box === zoomed || inside.has(box.parent)) inside.add(box);
    box.x = inside.has(box) ? (box.start - zoomed.start) * scale : 0;
    box.width = inside.has(box) ? box.weight * scale : callers.has(box) ? width : 0;
    element.classList.toggle("above", callers.has(box));
    element.classList.toggle("outside", !box.width);
    if (!box.width) continue;
    deepest = Math.max(deepest, box.depth);
    setFrame(element, box, row);
    relabel(box, Math.floor((box.width - 6) / letter), Math.floor(row / 2) + 4);
  }
  return (deepest + 1) * row;
}

/**
 * @param {Element} element
 * @param {{x: number, width: number, depth: number}} box
 * @param {number} row
 */
export function setFrame(element, { x, width, depth }, row) {
  const frame = { x, y: depth * row, width, height: row - 1 };
  for (const [key, value] of Object.entries(frame)) element.setAttribute(key, `${value}`);
}

/**
 * Where an arrow key leads: to the caller, the heaviest callee, or the next box of the row.
 * @param {Box[]} boxes
 * @param {Box} from
 * @param {string} key
 */
export function neighbour(boxes, from, key) {
  if (key === "ArrowUp") return from.parent;
  if (key === "ArrowDown") {
    return from.children.filter((box) => box.width).sort((a, b) => b.weight - a.weight)[0];
  }
  const row = boxes.filter((box) => box.width && box.depth === from.depth);
  return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
}
