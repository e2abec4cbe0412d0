const MOST_CHOICES = 200;

/** A menu of all threads, each process and each thread of one kind, heaviest first. */
class ThreadChooser {
  constructor(root, tracks, { format, onChoose }) {
    Object.assign(this, { root, tracks, format, onChoose });
    this.summary = root.querySelector("summary");
    this.filter = root.querySelector("input");
    this.list = root.querySelector(".choices");
    this.filter.oninput = () => this.#list();
    root.ontoggle = () => root.open && (this.#list(), this.filter.select());
    root.onkeydown = (event) => this.#press(event);
    addEventListener("click", (event) => root.contains(event.target) || (root.open = false));
  }

  /** Offer the tracks of this kind, and stay on the same thread if it has one. */
  offer(kind) {
    const heaviest = (a, b) => Math.abs(b.weight) - Math.abs(a.weight);
    const choice = (level, name, detail, members) => {
      const weight = members.reduce((sum, member) => sum + this.tracks[member].weight, 0);
      return { level, name, detail, members, weight };
    };
    const processes = new Map();
    this.tracks.forEach((track, row) => {
      if (track.kind !== kind) return;
      if (!processes.has(track.pid)) processes.set(track.pid, []);
      processes.get(track.pid).push(row);
    });
    const groups = [...processes].map(([pid, members]) => {
      const group = choice("process", this.tracks[members[0]].process, `pid ${pid}`, members);
      const threads = members.map((row) => {
        const { name, tid } = this.tracks[row];
        return { ...choice("thread", name, tid === null ? "" : `tid ${tid}`, [row]), group };
      });
      return Object.assign(group, { threads: threads.sort(heaviest) });
    });
    const everyone = groups.flatMap((group) => group.members);
    const all = choice("all", "All threads", counted(everyone.length, "thread"), everyone);
    this.choices = [all, ...groups.sort(heaviest).flatMap((group) => [group, ...group.threads])];
    const identity = (c) => JSON.stringify([c.level, c.name, c.detail, c.group?.detail]);
    const before = this.chosen && identity(this.chosen);
    this.#choose(this.choices.find((c) => identity(c) === before) ?? all);
  }

  #choose(choice) {
    this.chosen = choice;
    this.root.open = false;
    this.summary.replaceChildren(choice.name, element("small", {}, choice.detail));
    this.onChoose(choice);
  }

  #list() {
    const matches = matcher(this.filter.value) ?? (() => false);
    const fits = (choice) => matches(`${choice.name} ${choice.detail}`);
    const found = this.choices.filter(
      (c) => fits(c) || c.threads?.some(fits) || (c.group && fits(c.group)),
    );
    this.best = found.find(fits);
    const buttons = found.slice(0, MOST_CHOICES).map((choice) =>
      element(
        "button",
        {
          className: choice.level,
          ariaCurrent: choice === this.chosen,
          onclick: () => (this.#choose(choice), this.summary.focus()),
        },
        element("span", {}, choice.name, element("small", {}, choice.detail)),
        element("span", { className: "amount" }, this.format(choice.weight)),
        shareCell("span", choice.weight, this.choices[0].weight),
      ),
    );
    const left = found.length - buttons.length;
    const remark = left ? `${count(left)} more; filter to find them` : found.length ? "" : "No match";
    this.list.replaceChildren(...buttons, remark && element("p", { className: "muted" }, remark));
  }

  #press(event) {
    const stops = [this.filter, ...this.list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape" || (event.key === "Enter" && event.target === this.filter)) {
      if (event.key === "Enter" && this.best) this.#choose(this.best);
      this.root.open = false;
      this.summary.focus();
    } else {
      return;
    }
    event.preventDefault();
  }
}
