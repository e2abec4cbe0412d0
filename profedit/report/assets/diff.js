function growth(base, now) {
  if (!base || !now) return now ? "new" : base ? "gone" : "";
  const change = (100 * (now - base)) / base;
  return Math.abs(change) < 1e-9 ? "0.0%" : `${change > 0 ? "+" : ""}${change.toFixed(1)}%`;
}

/** Joins the parts of the comparison's page. */
class Comparison {
  chosen = 0;

  constructor(data) {
    this.data = data;
    const digits = { minimumFractionDigits: data.digits, maximumFractionDigits: data.digits };
    this.amount = new Intl.NumberFormat("en", digits).format;
    this.signed = new Intl.NumberFormat("en", { ...digits, signDisplay: "exceptZero" }).format;
    this.functions = [...data.names.keys()].filter((f) => f && data.baseTotal[f] + data.newTotal[f]);
    this.flame = new FlameGraph(byId("flame"), data, {
      label: (node) => data.names[data.function[node]],
      describe: (node) => this.#describe(node).map((line) => element("div", {}, line)),
      onSelect: (node) => (byId("current").textContent = this.#describe(node).join(" · ")),
      onZoom: (node) => (byId("reset").disabled = !node),
      onLayout: () => this.#showLegend(),
    });
    this.#makeTable();
    byId("widths").onchange = () => this.flame.show(data[byId("widths").value]);
    byId("widths").onchange();
    byId("reset").onclick = () => this.flame.zoom(0);
    byId("search").oninput = () => this.#search();
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      byId("search").select();
    });
    this.#search();
  }

  #describe(node) {
    const { data, amount } = this;
    const func = data.function[node];
    const line = (title, base, now) =>
      `${title} ${amount(base)} to ${amount(now)} ${data.unit} ${growth(base, now)}`.trim();
    return [
      data.names[func],
      data.libraries[func],
      line("Total", data.base[node], data.new[node]),
      line("Self", data.baseOwn[node], data.newOwn[node]),
    ].filter(Boolean);
  }

  #showLegend() {
    const entries = this.data.swatches.map((swatch) => {
      const patch = element("i");
      patch.style.background = fillOf(swatch);
      return element("li", {}, patch, swatch[0]);
    });
    byId("legend").replaceChildren(...entries);
  }

  #makeTable() {
    const { data, amount, signed } = this;
    const weightColumns = (kind) => {
      const [base, now] = [data[`base${kind}`], data[`new${kind}`]];
      const change = (f) => now[f] - base[f];
      const direction = (f) => (change(f) > 0 ? "grew" : change(f) < 0 ? "shrank" : "");
      const column = (title, key, text, tint = () => "") => ({
        title,
        key,
        className: "amount",
        cell: (f) => element("td", { className: `amount ${tint(f)}` }, text(f)),
      });
      return [
        column(`${kind} base`, (f) => base[f], (f) => amount(base[f])),
        column(`${kind} new`, (f) => now[f], (f) => amount(now[f])),
        column("Change", (f) => Math.abs(change(f)), (f) => signed(change(f)), direction),
        column("%", (f) => change(f) / base[f] || 0, (f) => growth(base[f], now[f]), direction),
      ];
    };
    const nameCell = (f) =>
      element(
        "td",
        { className: "name", title: data.names[f] },
        element("a", { href: "#" }, data.names[f]),
        element("small", {}, data.libraries[f]),
      );
    const columns = [
      ...weightColumns("Self"),
      ...weightColumns("Total"),
      { title: "Function", className: "name", key: (f) => data.names[f].toLowerCase(), cell: nameCell },
    ];
    this.table = new FunctionTable({
      columns,
      sortBy: columns[2],
      pageSize: 100,
      functionOf: (func) => func,
      onChoose: (func) => this.#choose(func === this.chosen ? 0 : func),
      empty: "No functions",
    });
    const room = Math.max(11, amount(data.both[0]).length + 1) + 3;
    document.body.style.setProperty("--amount-width", `${room}ch`);
    byId("functions").lastElementChild.append(this.table.root);
  }

  /** Mark this function's boxes; with 0, those of the search. */
  #choose(func) {
    this.chosen = func;
    this.table.mark(func);
    const marked = func ? new Set([func]) : this.found;
    this.flame.highlight(marked && ((node) => marked.has(this.data.function[node])));
  }

  #search() {
    const { names, libraries } = this.data;
    const query = byId("search").value;
    const matches = query ? matcher(query) : null;
    const found = this.functions.filter((f) => !matches || matches(names[f]) || matches(libraries[f]));
    this.found = matches && new Set(found);
    byId("matched").textContent = query && !matches ? "Not a regular expression" : "";
    const listed = `${counted(this.functions.length, "function")}, in ${this.data.unit}`;
    byId("listed").textContent = matches ? `${count(found.length)} of ${listed}` : listed;
    this.table.show(found);
    this.#choose(0);
  }
}

unpack(JSON.parse(byId("data").textContent))
  .then((data) => {
    new Comparison(data);
    document.body.ariaBusy = false;
  })
  .catch((error) => {
    byId("matched").textContent = `This browser cannot show the graph: ${error.message}`;
    throw error;
  });
