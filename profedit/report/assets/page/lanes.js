// Paints the lanes of the timeline.
import { element, fillOf, penOf } from "./dom.js";
import { wholeSpan } from "./selection.js";

const LANE = 26;
const MARKER_STRIP = 6;

/** @param {string} name */
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

/**
 * For each thread, a canvas with its weight over time in the graph's colours, above its markers.
 * @param {import("./selection.js").Chosen} chosen
 * @param {Clock} clock
 * @param {number[]} threads
 * @param {number} width
 */
export function threadCanvases(chosen, clock, threads, width) {
  const { data } = chosen;
  // A bar of whole intervals, or steady sampling would look like a pulse.
  const grain = Math.max(1, Math.round(Math.min(clock.interval / clock.step, clock.count / 20)));
  const ticksPerBar = Math.ceil((2 * clock.count) / width / grain) * grain;
  const barWidth = (width * ticksPerBar) / clock.count;
  const colours = data.swatches.length;
  const stacks = threads.map((thread) => barsOf(chosen, clock, thread, ticksPerBar));
  const heights = [];
  for (const cells of stacks) {
    for (let at = 0; at < cells.length; at += colours) {
      const height = cells.subarray(at, at + colours).reduce((a, b) => a + b);
      if (height) heights.push(height);
    }
  }
  // A few spikes are cut off, or they would flatten all else.
  const tallest = Float64Array.from(heights).sort()[Math.floor(heights.length * 0.99)];
  const canvases = threads.map(() => element("canvas"));
  const pens = new Map(threads.map((thread, at) => [thread, penOf(canvases[at], width, LANE)]));
  const floor = LANE - (data.markerName.length ? MARKER_STRIP : 0);
  const [tint, accent] = ["--lane-tint", "--accent"].map(themeColour);
  const fills = data.swatches.map(fillOf);
  [...pens.values()].forEach((pen, lane) => {
    let y = floor;
    stacks[lane].forEach((weight, cell) => {
      if (cell % colours === 0) y = floor;
      if (!weight) return;
      const height = (weight / tallest) * (floor - 2);
      const bar = Math.floor(cell / colours);
      const x = Math.round(bar * barWidth);
      pen.fillStyle = fills[cell % colours];
      pen.fillRect(x, (y -= height), Math.round((bar + 1) * barWidth) - x, height);
    });
    // The graph's colours are made to lie under text, and are too faint for thin bars.
    Object.assign(pen, { fillStyle: tint, globalCompositeOperation: "source-atop" });
    pen.fillRect(0, 0, width, floor);
    Object.assign(pen, {
      fillStyle: accent,
      globalCompositeOperation: "source-over",
      globalAlpha: 0.3,
    });
  });
  const [start, end] = wholeSpan(clock);
  const scale = width / (end - start);
  data.markerThread.forEach((thread, marker) => {
    const x = (data.markerStart[marker] / 1e6 - start) * scale;
    const size = Math.max(1, (data.markerLength[marker] / 1e6) * scale);
    pens.get(thread)?.fillRect(x, floor + 1, size, MARKER_STRIP - 2);
  });
  return canvases;
}

/**
 * The weight by bar and then by colour. A sample that lasts is spread over its length.
 * @param {import("./selection.js").Chosen} chosen
 * @param {Clock} clock
 * @param {number} thread
 * @param {number} ticksPerBar
 */
function barsOf(chosen, clock, thread, ticksPerBar) {
  const { rowTick, rowTicks, rowNode, swatch, swatches } = chosen.data;
  const cells = new Float64Array(Math.ceil(clock.count / ticksPerBar) * swatches.length);
  /** @type {(row: number, weight: number) => void} */
  const add = (row, weight) => {
    const from = rowTick[row] - clock.first;
    const to = from + rowTicks[row];
    for (let bar = Math.floor(from / ticksPerBar); bar * ticksPerBar < to; bar++) {
      const ticks = Math.min(to, (bar + 1) * ticksPerBar) - Math.max(from, bar * ticksPerBar);
      cells[bar * swatches.length + swatch[rowNode[row]]] +=
        (Math.abs(weight) * ticks) / rowTicks[row];
    }
  };
  for (const track of chosen.tracks) {
    if (track.thread === thread && track.isTimed) chosen.eachRow(track, add, null);
  }
  return cells;
}

/**
 * @param {Counter} counter
 * @param {number} width
 */
export function counterCanvas({ values }, width) {
  const canvas = element("canvas");
  const pen = penOf(canvas, width, LANE);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  pen.moveTo(0, LANE);
  values.forEach((value, at) => {
    const y = LANE - ((value - low) / (high - low || 1)) * (LANE - 2);
    pen.lineTo((at * width) / values.length, y);
    pen.lineTo(((at + 1) * width) / values.length, y);
  });
  pen.lineTo(width, LANE);
  pen.fillStyle = themeColour("--bar");
  pen.fill();
  return canvas;
}
