import { counted, figure, fixed } from "../figures.js";
import { scopeName, threadDetails } from "./choices.js";
import { byId, element, fieldOf, onNewLook, watcher } from "./dom.js";
import { counterCanvas, threadCanvases } from "./lanes.js";
import { snapped, wholeSpan } from "./selection.js";

const MOST_LANES = 24;
const LEAST_DRAG = 4;

/** A lane for each thread and counter, on which a range is dragged. */
export class Timeline {
  #isNewLanes = watcher();
  /** @type {Map<number, HTMLElement>} */
  #names = new Map();

  /**
   * @param {Clock} clock
   * @param {import("./place.js").Place} place
   * @param {import("./selection.js").Chosen} chosen
   */
  constructor(clock, place, chosen) {
    this.clock = clock;
    this.place = place;
    this.chosen = chosen;
    const [start, end] = wholeSpan(clock);
    for (const id of ["from", "to"]) {
      byId(id).onchange = () => {
        const [from, to] = [fieldOf("from").valueAsNumber, fieldOf("to").valueAsNumber];
        const isEmpty = Number.isNaN(from) && Number.isNaN(to);
        this.select(
          isEmpty ? undefined : [Number.isNaN(from) ? start : from, Number.isNaN(to) ? end : to],
        );
      };
    }
    fieldOf("from").placeholder = String(Number(start.toFixed(6)));
    fieldOf("to").placeholder = String(Number(end.toFixed(6)));
    byId("whole").onclick = () => this.select(undefined);
    byId("lanes").onpointerdown = (event) => this.#drag(event);
    onNewLook(() => {
      this.#isNewLanes = watcher();
      this.show(this.chosen);
    });
  }

  /** @param {Span | undefined} span */
  select(span) {
    this.place.set({ range: span ? snapped(this.clock, ...span).join() : "" });
  }

  /** @param {import("./selection.js").Chosen} chosen */
  show(chosen) {
    this.chosen = chosen;
    const { kindIndex, labels, process, thread, range } = chosen;
    const isNew = this.#isNewLanes(kindIndex, labels.join(), process);
    if (isNew || (thread >= 0 && !this.#names.has(thread))) this.#drawLanes();
    for (const [own, name] of this.#names) name.ariaPressed = String(own === thread);
    this.#shade(range);
  }

  /** @param {Span | null} range */
  #shade(range) {
    const [start, end] = wholeSpan(this.clock);
    byId("timeline").classList.toggle("ranged", Boolean(range));
    byId("whole").ariaDisabled = String(!range);
    ["from", "to"].forEach((id, at) => {
      const share = range ? Math.max(0, Math.min(1, (range[at] - start) / (end - start))) : at;
      byId("lanes").style.setProperty(`--${id}`, `${100 * share}%`);
      fieldOf(id).value = range ? String(range[at]) : "";
    });
  }

  #drawLanes() {
    const { chosen, clock, place } = this;
    const { data } = chosen;
    const isOffered = (/** @type {number} */ thread) =>
      !chosen.process || data.threads[thread].pid === chosen.process;
    const weights = chosen.activity(null);
    const withMarkers = new Set(data.markerThread);
    const all = [...data.threads.keys()]
      .filter(
        (thread) =>
          isOffered(thread) && ((weights[thread] && chosen.isTimed) || withMarkers.has(thread)),
      )
      .sort((a, b) => weights[b] - weights[a]);
    const threads = all.slice(0, MOST_LANES);
    if (chosen.thread >= 0 && !threads.includes(chosen.thread)) threads.unshift(chosen.thread);
    const counters = data.counters.filter(({ thread }) => isOffered(thread));
    const width = Math.max(1, byId("axis").clientWidth);
    /** @type {(name: HTMLElement, canvas: HTMLElement) => HTMLElement} */
    const lane = (name, canvas) =>
      element("div", { className: "lane" }, name, element("div", { className: "plot" }, canvas));
    const details = threadDetails(data);
    this.#names.clear();
    const lanes = threadCanvases(chosen, clock, threads, width).map((canvas, at) => {
      const thread = threads[at];
      const [name, detail] = scopeName(data, thread, "");
      const onclick = () =>
        place.set({ thread: thread === this.chosen.thread ? "" : thread, process: "" });
      const title = `${name} ${detail}, in ${data.threads[thread].process}`;
      // The menu of threads is the keyboard's way to choose one.
      const small = element("small", {}, details[thread]);
      const button = element("button", { onclick, title, tabIndex: -1 }, name, small);
      this.#names.set(thread, button);
      return lane(button, canvas);
    });
    for (const counter of counters.slice(0, MOST_LANES)) {
      const peak = `peak ${figure(Math.max(...counter.values), counter.unit)}`;
      const title = `${counter.name} of ${data.threads[counter.thread].process}`;
      const name = element(
        "span",
        { title },
        counter.name,
        element("small", {}, counter.isLevel ? peak : ""),
      );
      lanes.push(lane(name, counterCanvas(counter, width)));
    }
    const left = all.length + counters.length - lanes.length;
    const remark = `${counted(left, "lane")} more; choose a process or a thread to see them`;
    byId("rows").replaceChildren(
      ...lanes,
      left > 0 ? element("p", { className: "empty" }, remark) : "",
    );
    this.#drawAxis(width);
  }

  /** @param {number} width */
  #drawAxis(width) {
    const [start, end] = wholeSpan(this.clock);
    const least = ((end - start) * 70) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const [scale, unit] = gap >= 100 && end >= 1000 ? [1000, "s"] : [1, "ms"];
    const digits = Math.max(0, -Math.floor(Math.log10(gap / scale) + 1e-9));
    const marks = [];
    for (let at = Math.ceil(start / gap); at * gap < end - least * 0.7; at++) {
      const mark = element("span", {}, `${fixed((at * gap) / scale, digits)} ${unit}`);
      mark.style.left = `${(100 * (at * gap - start)) / (end - start)}%`;
      marks.push(mark);
    }
    byId("axis").replaceChildren(...marks);
  }

  /** @param {PointerEvent} press */
  #drag(press) {
    const plot = press.target instanceof Element && press.target.closest(".plot");
    if (press.button || !(plot instanceof HTMLElement)) return;
    const { left, width } = plot.getBoundingClientRect();
    const [start, end] = wholeSpan(this.clock);
    const timeAt = (/** @type {number} */ x) =>
      start + Math.max(0, Math.min(1, (x - left) / width)) * (end - start);
    const spanTo = (/** @type {PointerEvent} */ { clientX }) =>
      Math.abs(clientX - press.clientX) < LEAST_DRAG
        ? null
        : snapped(this.clock, timeAt(press.clientX), timeAt(clientX));
    plot.setPointerCapture(press.pointerId);
    plot.onpointermove = (event) => this.#shade(spanTo(event) ?? this.chosen.range);
    plot.onpointerup = plot.onpointercancel = (event) => {
      plot.onpointermove = plot.onpointerup = plot.onpointercancel = null;
      const span = event.type === "pointerup" && spanTo(event);
      if (span) this.select(span);
      else this.#shade(this.chosen.range);
    };
  }
}
