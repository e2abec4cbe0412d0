import { figure } from "../figures.js";
import { shareBar } from "./cells.js";
import { byId, element } from "./dom.js";
import { treeOf } from "./unpack.js";
import { settled, subtreeSums } from "./weights.js";

/** @typedef {{self: number, total: number, until: number}} LineWeight */

/** A function's lines with their weights, as `profedit source` lists them. */
export class SourcePanel {
  /**
   * @param {ReportData} data
   * @param {Int32Array} rise
   */
  constructor(data, rise) {
    this.data = data;
    this.tree = treeOf(rise);
  }

  /**
   * @param {import("./selection.js").Chosen} chosen
   * @param {number} func
   * @param {number} total What the bars are shares of.
   */
  show(chosen, func, total) {
    const { files, source, names } = this.data;
    const amount = (/** @type {number} */ weight) =>
      element(
        "td",
        { className: "amount" },
        weight ? figure(settled(weight), chosen.kind.unit) : "",
      );
    const tables = [...this.#weigh(chosen, func)].map(([file, lines]) => {
      const numbers = [...lines.keys()].sort((a, b) => (a || Infinity) - (b || Infinity));
      const rows = numbers.map((number, at) => {
        const weight = /** @type {LineWeight} */ (lines.get(number));
        return element(
          "tr",
          { className: at && number !== numbers[at - 1] + 1 ? "apart" : "" },
          element("td", { className: "line" }, number ? String(number) : "?"),
          amount(weight.self),
          amount(weight.total),
          element(
            "td",
            { className: "share roomy" },
            weight.total ? shareBar(weight.total, total) : "",
          ),
          element("td", { className: "code" }, source[file]?.[number] ?? ""),
        );
      });
      const titles = {
        Line: "line",
        Self: "amount",
        Total: "amount",
        "%": "share roomy",
        Text: "",
      };
      const headings = Object.entries(titles).map(([title, className]) =>
        element("th", { className }, title),
      );
      const caption = element("caption", {}, files[file] || "No file");
      const head = element("thead", {}, element("tr", {}, ...headings));
      return element("table", {}, caption, head, element("tbody", {}, ...rows));
    });
    const remark = func ? `The profile gives no lines for ${names[func].slice(0, 200)}` : "None";
    byId("listing").replaceChildren(
      ...(tables.length ? tables : [element("p", { className: "empty" }, remark)]),
    );
  }

  /**
   * By file and line; line 0 has the weight whose line is not known.
   * @param {import("./selection.js").Chosen} chosen
   * @param {number} func
   */
  #weigh(chosen, func) {
    const {
      rowLine,
      lineSite,
      siteFunction,
      siteFile,
      siteLine,
      names,
      libraries,
      places,
      excerpts,
    } = this.data;
    // Where each line is a function of its own, its fellows belong in the listing.
    const isOwn = (/** @type {number} */ other) =>
      other === func ||
      (places[func] && names[other] === names[func] && libraries[other] === libraries[func]);
    const isOwnSite = siteFunction.map((other) => Number(Boolean(func && isOwn(other))));
    /** @type {Map<number, Map<number, LineWeight>>} */
    const files = new Map();
    if (!siteLine.some((line, site) => line && isOwnSite[site])) return files;
    /** @type {(file: number, line: number) => LineWeight} */
    const cell = (file, line) => {
      const lines = files.get(file) ?? new Map();
      files.set(file, lines);
      return lines.get(line) ?? lines.set(line, { self: 0, total: 0, until: 0 }).get(line);
    };
    const own = new Float64Array(lineSite.length);
    chosen.eachChosenRow((row, weight) => (own[rowLine[row]] += weight));
    const below = subtreeSums(this.tree, own);
    lineSite.forEach((site, node) => {
      if (!isOwnSite[site] || !(below[node] || own[node])) return;
      const weight = cell(siteFile[site], siteLine[site]);
      weight.self += own[node];
      if (node < weight.until) return;
      weight.total += below[node];
      weight.until = this.tree.end[node];
    });
    for (const other of new Set(siteFunction.filter((_, site) => isOwnSite[site]))) {
      for (const file of files.keys())
        for (const line of excerpts[other]?.[file] ?? []) cell(file, line);
    }
    return files;
  }
}
