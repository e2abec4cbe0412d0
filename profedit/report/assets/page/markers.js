import { counted, figure, fixed } from "../figures.js";
import { matcher } from "../search.js";
import { repeated, threadDetails } from "./choices.js";
import { byId, element, fieldOf, watcher } from "./dom.js";
import { Table } from "./table.js";

/** The markers of the chosen threads that touch the range. A row selects its span. */
export class MarkerPanel {
  #isNew = watcher();
  #all;

  /**
   * @param {ReportData} data Its markers come longest first.
   * @param {import("./place.js").Place} place
   * @param {(span: Span) => void} onSpan
   */
  constructor(data, place, onSpan) {
    const {
      markerTexts: texts,
      markerName,
      markerText,
      markerThread,
      markerStart,
      markerLength,
    } = data;
    this.data = data;
    this.#all = [...markerName.keys()];
    this.place = place;
    const details = threadDetails(data);
    const names = data.threads.map(({ name }) => name);
    const shared = repeated(names);
    this.threadNames = names.map((name, at) =>
      shared.has(name) ? `${name} ${details[at]}` : name,
    );
    const latest = [...markerStart].reduce((most, start) => Math.max(most, Math.abs(start)), 0);
    byId("markers").style.setProperty("--time-letters", `${fixed(latest / 1e6, 3).length}`);
    /** @type {(title: string, className: string, text: (row: number) => string) => TableColumn<number>} */
    const textColumn = (title, className, text) => ({
      title,
      className,
      cell: (row) => element("span", { title: text(row) }, text(row)),
      keys: (row) => [text(row)],
    });
    /** @type {TableColumn<number>} */
    const length = {
      title: "Length",
      className: "amount",
      cell: (row) => figure(markerLength[row], "nanoseconds"),
      keys: (row) => [markerLength[row]],
    };
    this.table = new Table({
      columns: [
        {
          ...textColumn("Marker", "name", (row) => texts[markerName[row]]),
          cell: (row) => {
            const [name, title] = [texts[markerName[row]] || "(no name)", texts[markerText[row]]];
            return element("span", { title }, name, title && element("small", {}, ` ${title}`));
          },
        },
        textColumn("Thread", "library roomy", (row) => this.threadNames[markerThread[row]]),
        {
          title: "Start, ms",
          className: "time",
          cell: (row) => fixed(markerStart[row] / 1e6, 3),
          keys: (row) => [-markerStart[row]],
        },
        length,
      ],
      sortBy: length,
      isGivenSorted: true,
      pageSize: 30,
      idOf: (row) => row,
      onChoose: (row) => {
        onSpan([markerStart[row] / 1e6, (markerStart[row] + markerLength[row]) / 1e6]);
        this.table.mark(row);
      },
    });
    byId("marker-list").append(this.table.root);
    byId("marker-search").oninput = () =>
      place.set({ markers: fieldOf("marker-search").value }, "markers");
  }

  /** @param {import("./selection.js").Chosen} chosen */
  show(chosen) {
    const { markerTexts, markerName, markerText, markerThread, markerStart, markerLength } =
      this.data;
    const query = this.place.get("markers");
    if (!this.#isNew(chosen, query)) return;
    if (fieldOf("marker-search").value !== query) fieldOf("marker-search").value = query;
    const matches = matcher(query);
    const isFound = query ? markerTexts.map((text) => matches?.(text)) : null;
    const isOnThread = this.threadNames.map((name) => matches?.(name));
    const [from, to] = chosen.range?.map((time) => Math.round(time * 1e6)) ?? [-Infinity, Infinity];
    const rows = this.#all.filter((row) => {
      const [start, thread] = [markerStart[row], markerThread[row]];
      const touches = start < to && (start >= from || start + markerLength[row] > from);
      const fits =
        !isFound || isFound[markerName[row]] || isFound[markerText[row]] || isOnThread[thread];
      return touches && fits && chosen.hasThread(thread);
    });
    const part = rows.length < markerName.length ? `${fixed(rows.length)} of ` : "";
    byId("marker-count").textContent = matches
      ? part + counted(markerName.length, "marker")
      : "Not a regular expression";
    this.table.show(rows);
  }
}
