/** Joins the parts of the page. */
class Report {
  constructor(data) {
    this.data = data;
    this.flame = new FlameGraph(byId("flame"), data, {
      label: (node) => (node ? this.#label(data.function[node]) : this.scope.name),
      describe: (node) => this.#describeNode(node),
      onSelect: (node) => this.#selectNode(node),
      onZoom: (node) => (byId("reset").disabled = !node),
      onLayout: (swatches) => this.#showLegend(swatches),
    });
    this.#makeTables();
    const chooser = new ThreadChooser(byId("chooser"), data.tracks, {
      format: (weight) => this.#amount(weight),
      onChoose: (scope) => this.#showScope(scope),
    });
    const kinds = byId("kind");
    kinds.append(...data.kinds.map(({ label }) => element("option", {}, label)));
    kinds.hidden = data.kinds.length < 2;
    kinds.onchange = () => {
      this.#useKind(kinds.selectedIndex);
      chooser.offer(kinds.selectedIndex);
    };
    kinds.onchange();
    byId("reset").onclick = () => this.flame.zoom(0);
    byId("search").oninput = () => this.#search();
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      byId("search").select();
    });
  }

  #useKind(index) {
    const { kinds, tracks, leafTrack, leafWeight } = this.data;
    this.kind = kinds[index] ?? { unit: "samples", scale: 1 };
    const isWhole = leafWeight.every(
      (weight, row) =>
        tracks[leafTrack[row]].kind !== index || Number.isInteger(weight * this.kind.scale),
    );
    const digits = isWhole ? 0 : 3;
    const precision = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    this.numbers = new Intl.NumberFormat("en", precision);
  }

  #amount(weight) {
    return this.numbers.format(weight * this.kind.scale);
  }

  #weighed(weight) {
    return `${this.#amount(weight)} ${this.kind.unit} (${percent(weight, this.selection.whole)})`;
  }

  #label(func) {
    const place = this.data.places[func].split(/[\\/]/).pop();
    return place ? `${this.data.names[func]} ${place}` : this.data.names[func];
  }

  #makeTables() {
    const { names, libraries, places } = this.data;
    const nameCell = (func, remark) =>
      element(
        "td",
        { className: "name", title: [names[func], places[func]].join("\n").trim() },
        element("a", { href: "#" }, this.#label(func)),
        remark && element("small", {}, remark),
      );
    const weightColumns = (title, weight, whole, sorts) => [
      {
        title,
        className: "amount",
        key: sorts && weight,
        cell: (row) => element("td", { className: "amount" }, this.#amount(weight(row))),
      },
      { title: "%", className: "share", cell: (row) => shareCell("td", weight(row), whole()) },
    ];
    const whole = () => this.selection.whole;
    const columns = [
      ...weightColumns("Self", (func) => this.selection.self[func], whole, true),
      ...weightColumns("Total", (func) => this.selection.total[func], whole, true),
      { title: "Function", className: "name", key: (f) => names[f].toLowerCase(), cell: nameCell },
    ];
    if (libraries.some(Boolean)) {
      const cell = (f) => element("td", { className: "library", title: libraries[f] }, libraries[f]);
      columns.push({ title: "Library", className: "library", key: (f) => libraries[f], cell });
    }
    const onChoose = (func) => func && this.#showCalls(func);
    this.table = new FunctionTable({
      columns,
      sortBy: columns[0],
      pageSize: 100,
      functionOf: (func) => func,
      onChoose,
      empty: "No functions",
    });
    byId("functions").lastElementChild.append(this.table.root);

    this.sides = ["Callers", "Callees"].map((title, side) => {
      const cell = ([func]) => nameCell(func, func === this.subject ? "(self)" : libraries[func]);
      return new FunctionTable({
        columns: [
          ...weightColumns("Weight", ([, weight]) => weight, () => this.sideSums[side], false),
          { title, className: "name", cell },
        ],
        pageSize: 8,
        functionOf: ([func]) => func,
        onChoose: (func) => (onChoose(func), this.card.focus({ preventScroll: true })),
        empty: "None",
      });
    });
    this.card = element("div", { className: "subject", tabIndex: -1 });
    byId("calls").lastElementChild.append(this.sides[0].root, this.card, this.sides[1].root);
  }

  #showScope(scope) {
    this.scope = scope;
    const selection = (this.selection = new Weights(this.data, scope.members));
    const { event, unit } = this.kind;
    const total = this.#amount(selection.total[0]);
    const stackless = selection.self[0] && `${this.#amount(selection.self[0])} without a stack`;
    const parts = [`${total} ${unit}${event ? ` of ${event}` : ""}`, stackless];
    byId("weight").textContent = parts.filter(Boolean).join(" · ");
    const room = Math.max(8, this.#amount(-selection.whole).length) + 3;
    document.body.style.setProperty("--amount-width", `${room}ch`);
    byId("current").textContent = "";
    this.flame.show(selection.nodes.width);
    this.#search();
    this.#showCalls(this.subject && selection.total[this.subject] ? this.subject : this.table.first);
  }

  #search() {
    const { data, selection } = this;
    const query = byId("search").value;
    const matches = query ? matcher(query) : null;
    let found = selection.functions;
    let remark = query && "Not a regular expression";
    const isMarked = new Uint8Array(data.names.length);
    if (matches) {
      const texts = [data.names, data.libraries, data.places];
      found = found.filter((func) => texts.some((text) => text[func] && matches(text[func])));
      for (const func of found) isMarked[func] = 1;
      const bound = data.callee.some((func) => isMarked[func]) ? "at least " : "";
      const share = percent(selection.covered(isMarked), selection.whole);
      remark = `${counted(found.length, "function")}, in ${bound}${share} of the weight`;
    }
    byId("matched").textContent = remark;
    const listed = counted(selection.functions.length, "function");
    byId("listed").textContent = matches ? `${count(found.length)} of ${listed}` : listed;
    this.flame.highlight(matches && ((node) => isMarked[data.function[node]]));
    this.table.show(found);
    this.table.root.parentElement.scrollTop = 0;
  }

  #describe(func, total, own) {
    const { names, libraries, places } = this.data;
    const origin = [libraries[func], places[func]].filter(Boolean).join(" · ");
    return [
      element("div", {}, func ? names[func] : this.scope.name),
      element("div", { className: "muted" }, origin),
      element("div", {}, `Total ${this.#weighed(total)}`),
      element("div", {}, `Self ${this.#weighed(own)}`),
    ];
  }

  #describeNode(node) {
    const { total, self, cut } = this.selection.nodes;
    const lines = this.#describe(this.data.function[node], total[node], self[node]);
    const [colour] = this.data.swatches[this.data.swatch[node]];
    const origin = lines[1];
    if (!origin.textContent.includes(colour) && colour !== "Other") {
      origin.append(origin.textContent ? ` · ${colour}` : colour);
    }
    if (cut[node]) lines.push(element("div", {}, `Pruned below ${this.#weighed(cut[node])}`));
    return lines;
  }

  #selectNode(node) {
    const lines = this.#describeNode(node).map((line) => line.textContent);
    byId("current").textContent = lines.filter(Boolean).join(" · ");
    if (node) this.#showCalls(this.data.function[node]);
  }

  #showCalls(func) {
    const { selection } = this;
    this.subject = func;
    this.table.mark(func);
    byId("calls").lastElementChild.hidden = !func;
    if (!func) return;
    const calls = selection.calls(func);
    this.sideSums = calls.map((side) => side.reduce((sum, [, weight]) => sum + Math.abs(weight), 0));
    this.sides.forEach((table, side) => table.show(calls[side]));
    this.card.replaceChildren(...this.#describe(func, selection.total[func], selection.self[func]));
  }

  #showLegend(swatches) {
    const labelled = new Map(swatches.filter(([label]) => label).map((s) => [s[0], fillOf(s)]));
    const items = [...labelled].map(([label, fill]) => {
      const sample = element("i");
      sample.style.background = fill;
      return element("li", { title: label }, sample, label);
    });
    byId("legend").replaceChildren(...items);
  }
}

unpack(JSON.parse(byId("data").textContent))
  .then((data) => {
    new Report(data);
    document.body.ariaBusy = false;
    requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
  })
  .catch((error) => {
    byId("weight").textContent = `This browser cannot show the report: ${error.message}`;
    throw error;
  });
