import { counted, fixed, percent } from "../figures.js";
import { placedName } from "../names.js";
import { matcher, searchTexts } from "../search.js";
import { CallsPanel } from "./calls.js";
import { cardLines, functionName } from "./cells.js";
import { byId, element, fieldOf, fillOf, letterWidth, onNewLook, watcher } from "./dom.js";
import { Flame } from "./flame.js";
import { mergedBoxes } from "./layout.js";
import { Table } from "./table.js";
import { marked } from "./weights.js";

/**
 * What differs between a profile's page and a comparison's.
 * @typedef {object} Page
 * @property {() => Reading} read The same object for as long as the figures stay.
 * @property {TableColumn<number>[]} columns
 * @property {TableColumn<number>} sortBy
 * @property {TableColumn<Call>[]} callColumns
 * @property {(weights: number[]) => string} format
 * @property {boolean} [hasFixedLegend]
 * @property {(func: number) => void} [onSubject]
 * @property {(wanted: number, full: number) => Box[][] | null} [timeOrder]
 * @property {(span: Span | undefined) => void} [onSpan]
 */

/** Joins the graph, the search, the function table and the callers, and follows the address. */
export class App {
  /** @type {((func: number) => boolean) | null} */
  #isFound = null;
  #zoom = 0;
  #wanted = 0;
  #isTimeOrder = false;
  #mayScrollPage = true;
  #isNew = { table: watcher(), query: watcher(), chosen: watcher(), subject: watcher() };

  /**
   * @param {Graph} graph
   * @param {import("./place.js").Place} place
   * @param {Page} page
   */
  constructor(graph, place, page) {
    this.graph = graph;
    this.place = place;
    this.page = page;
    this.reading = page.read();
    this.flame = new Flame(byId("flame"), graph, {
      describe: (node) => this.#describe(node, 400),
      onSelect: ({ node }) => {
        this.#showStatus();
        if (node) this.#showSubject(graph.function[node]);
      },
      onOpen: (box) => this.#open(box),
    });
    this.table = this.#makeTable();
    this.calls = new CallsPanel(graph, page.callColumns, page.format, (func) =>
      this.#choose(func, false),
    );
    byId("reset").onclick = () => this.#open({ node: 0, x: 0, size: 0 });
    byId("search").oninput = () => {
      const search = fieldOf("search").value;
      place.set({ search, zoom: this.#zoomFor(this.#finder(search)) }, "search");
    };
    addEventListener("keydown", (event) => this.#press(event));
    onNewLook(() => this.update());
    place.onChange = () => this.update();
  }

  update() {
    const { graph, place } = this;
    const reading = (this.reading = this.page.read());
    const query = place.get("search");
    if (this.#isNew.table(reading, query)) this.#search(query);
    let zoom = place.index("zoom", graph.parent.length);
    while (zoom && !reading.width[zoom]) zoom = graph.parent[zoom];
    const chosen = place.index("function", graph.names.length);
    const [isNewQuery, isNewChoice] = [this.#isNew.query(query), this.#isNew.chosen(chosen)];
    const sought =
      (isNewQuery && this.#isFound) || (isNewChoice && ((/** @type {number} */ f) => f === chosen));
    if (sought) this.#wanted = marked(graph, reading.width, sought, zoom).widest;
    this.#draw(zoom, chosen);
    if (sought && this.#wanted) this.flame.reveal(this.#wanted, this.#mayScrollPage);
    this.#showStatus();
    const isThere = chosen && reading.sides.some((side) => side.isSampled[chosen]);
    this.#showSubject(isThere ? chosen : (this.table.first ?? 0));
  }

  #makeTable() {
    const { graph, page } = this;
    const { names, libraries } = graph;
    /** @type {TableColumn<number>[]} */
    const columns = [
      {
        title: "Function",
        className: "name",
        cell: (func, room) => functionName(graph, func, room),
        keys: (func) => [names[func].toLowerCase()],
      },
      ...page.columns,
    ];
    if (libraries.some(Boolean)) {
      const cell = (/** @type {number} */ f) =>
        element("span", { title: libraries[f] }, libraries[f]);
      columns.push({
        title: "Library",
        className: "library wide",
        cell,
        keys: (f) => [libraries[f]],
      });
    }
    const table = new Table({
      columns,
      sortBy: page.sortBy,
      pageSize: 50,
      idOf: (func) => func,
      onChoose: (func, isByPointer) => this.#choose(func, isByPointer),
    });
    byId("ranking").append(table.root);
    return table;
  }

  /**
   * @param {number} zoom
   * @param {number} chosen
   */
  #draw(zoom, chosen) {
    const { graph, page, reading } = this;
    const [full, wanted] = [byId("flame").clientWidth, this.#wanted];
    const timed = page.timeOrder?.(reading.width[wanted] ? wanted : 0, full);
    this.#isTimeOrder = Boolean(timed);
    const focus = (this.#zoom = timed ? 0 : zoom);
    const rows =
      timed ??
      mergedBoxes(graph, reading.width, { focus, wanted: reading.width[wanted] && wanted, full });
    this.flame.show({ rows, focus, rootName: reading.rootName, isFound: this.#isFound, chosen });
    byId("reset").ariaDisabled = String(timed ? !this.place.get("range") : !focus);
    const used = new Set(rows.flatMap((row) => row.map(({ node }) => graph.swatch[node])));
    const swatches = graph.swatches.filter(
      ([label], at) => label && (page.hasFixedLegend || used.has(at)),
    );
    const entries = [...new Map(swatches.map((swatch) => [swatch[0], fillOf(swatch)]))].map(
      ([label, fill]) => {
        const patch = element("i");
        patch.style.background = fill;
        return element("li", { title: label }, patch, label);
      },
    );
    byId("legend").replaceChildren(...entries);
  }

  /** @param {Box} box */
  #open({ node, span }) {
    const func = this.graph.function[node];
    this.#isNew.chosen(func); // it is in view already
    if (this.#isTimeOrder) this.page.onSpan?.(span);
    this.place.set({ zoom: (!this.#isTimeOrder && node) || "", function: func || "" });
    this.flame.reveal(node, false);
    this.#showStatus();
  }

  /**
   * @param {number} func
   * @param {boolean} mayScrollPage Not for the keyboard, whose focus must stay in view.
   */
  #choose(func, mayScrollPage) {
    const changes = { function: func, zoom: this.#zoomFor((other) => other === func) };
    this.#isNew.chosen(-1);
    this.#mayScrollPage = mayScrollPage;
    this.place.set(changes);
    this.update();
    this.#mayScrollPage = true;
  }

  /**
   * The zoom stays unless it hides all that is sought.
   * @param {((func: number) => boolean) | null} isSought
   */
  #zoomFor(isSought) {
    if (!this.#zoom || !isSought) return this.#zoom || "";
    const isUnder = (/** @type {number} */ root) =>
      marked(this.graph, this.reading.width, isSought, root).sum > 0;
    return isUnder(this.#zoom) || !isUnder(0) ? this.#zoom : "";
  }

  /** @param {string} query */
  #finder(query) {
    const { names, libraries, places } = this.graph;
    const matches = query && matcher(query);
    if (!matches) return null;
    /** @type {boolean[]} */
    const known = Array.from({ length: names.length });
    return (/** @type {number} */ func) =>
      func > 0 &&
      (known[func] ??= searchTexts(names[func], libraries[func], places[func]).some(matches));
  }

  /** @param {string} query */
  #search(query) {
    const { graph, reading } = this;
    const isFound = (this.#isFound = this.#finder(query));
    const [one, other = one] = reading.sides.map((side) => side.isSampled);
    const all = [];
    for (let func = 1; func < one.length; func++) if (one[func] || other[func]) all.push(func);
    const found = isFound ? all.filter(isFound) : all;
    const share = isFound && percent(marked(graph, reading.width, isFound).sum, reading.width[0]);
    const summary = `${counted(found.length, "function")}, in ${share} of the weight`;
    if (fieldOf("search").value !== query) fieldOf("search").value = query;
    byId("matched").textContent = isFound ? summary : query && "Not a regular expression";
    byId("listed").textContent =
      (isFound ? `${fixed(found.length)} of ` : "") + counted(all.length, "function");
    byId("ranking").scrollTop = 0; // first, or it would lay the new rows out at once
    this.table.show(found);
  }

  /**
   * @param {number} node
   * @param {number} room
   */
  #describe(node, room) {
    const { names, libraries, places, swatches, swatch, function: funcs } = this.graph;
    const func = funcs[node];
    const [colour] = swatches[swatch[node]];
    return cardLines(
      placedName(func ? names[func] : this.reading.rootName, places[func], room),
      [libraries[func], colour === "Other" || this.page.hasFixedLegend ? "" : colour],
      this.reading.describe((side) => side.ofNode(node)),
    );
  }

  #showStatus() {
    const status = byId("current");
    const room = Math.floor(status.clientWidth / letterWidth(status));
    status.replaceChildren(...this.#describe(this.flame.selected, room));
  }

  /** @param {number} func */
  #showSubject(func) {
    if (!this.#isNew.subject(this.reading, func)) return;
    this.table.mark(func);
    this.calls.show(this.reading, func);
    this.page.onSubject?.(func);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { place } = this;
    const field = event.target instanceof HTMLInputElement ? event.target : null;
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && !field) {
      byId("search").focus();
      fieldOf("search").select();
    } else if (event.key !== "Escape") {
      return;
    } else if (field?.type === "search" && field.value) {
      field.value = "";
      field.dispatchEvent(new Event("input"));
    } else if (this.#zoom) {
      place.set({ zoom: "", function: "" });
    } else {
      place.set({ [["range", "search"].find((key) => place.get(key)) ?? "function"]: "" });
    }
    event.preventDefault();
  }
}
