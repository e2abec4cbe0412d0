/**
 * A table of functions that grows on request.
 *
 * A column has a title, a className, cell(row), and, if it sorts, key(row). A row is anything;
 * `functionOf` gives its function.
 */
class FunctionTable {
  #rows = [];
  #current = -1;

  constructor({ columns, pageSize, functionOf, onChoose, sortBy = null, empty }) {
    Object.assign(this, { columns, pageSize, functionOf, onChoose, sortBy });
    this.descending = true;
    this.headings = columns.map((column) => {
      const sorter = column.key && element("button", { onclick: () => this.#sort(column) }, column.title);
      return element("th", { className: column.className, scope: "col" }, sorter || column.title);
    });
    this.body = element("tbody");
    this.more = element("button", { className: "more", onclick: () => this.#grow(5 * pageSize) });
    this.empty = element("p", { className: "empty" }, empty);
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.root = element("div", {}, element("table", {}, head, this.body), this.more, this.empty);
  }

  show(rows) {
    const key = this.sortBy?.key;
    const sign = this.descending ? -1 : 1;
    this.#rows = rows;
    if (key) {
      const keyed = rows.map((row) => [key(row), row]);
      keyed.sort(([a], [b]) => (a < b ? -sign : a > b ? sign : 0));
      this.#rows = keyed.map(([, row]) => row);
    }
    this.headings.forEach((heading, index) => {
      const direction = this.descending ? "descending" : "ascending";
      heading.ariaSort = this.columns[index] === this.sortBy ? direction : null;
    });
    this.empty.hidden = rows.length > 0;
    this.body.replaceChildren();
    this.#grow(this.pageSize);
  }

  get first() {
    return this.#rows[0];
  }

  mark(func) {
    this.#current = func;
    for (const line of this.body.rows) line.ariaCurrent = Number(line.dataset.function) === func;
  }

  #sort(column) {
    this.descending = column === this.sortBy ? !this.descending : column.className === "amount";
    this.sortBy = column;
    this.show(this.#rows);
  }

  #grow(amount) {
    const shown = this.body.rows.length;
    for (const row of this.#rows.slice(shown, shown + amount)) {
      const func = this.functionOf(row);
      const line = element("tr", {}, ...this.columns.map((column) => column.cell(row)));
      line.dataset.function = func;
      line.onclick = (event) => {
        event.preventDefault();
        this.onChoose(func);
      };
      this.body.append(line);
    }
    const left = this.#rows.length - this.body.rows.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${count(left)} left)`;
    this.mark(this.#current);
  }
}
