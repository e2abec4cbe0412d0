/**
 * When a thread was in which stack. The stacks of one step share it by weight, and a sample
 * lasts until the next one, unless a gap shows that the thread was not sampled.
 * @param {import("./selection.js").Chosen} chosen
 * @param {Track} track
 * @param {Clock} clock
 */
export function stretchesOf(chosen, track, { step, interval }) {
  const { rowTick, rowTicks, rowNode } = chosen.data;
  /** @type {Map<number, {row: number, size: number}[]>} */
  const byTick = new Map();
  const add = (/** @type {number} */ row, /** @type {number} */ weight) => {
    if (!byTick.has(rowTick[row])) byTick.set(rowTick[row], []);
    byTick.get(rowTick[row])?.push({ row, size: Math.abs(weight) });
  };
  chosen.eachRow(track, add, null);
  const ticks = [...byTick.keys()];
  return [...byTick.values()].flatMap((rows, at) => {
    const gap = ((ticks[at + 1] ?? Infinity) - ticks[at]) * step;
    const own = rows.reduce((most, { row }) => Math.max(most, rowTicks[row]), 1) * step;
    const usual = track.divides || own > step ? own : Math.max(step, interval);
    const length = gap < usual + (track.divides ? 0 : interval) ? gap : usual;
    const whole = rows.reduce((sum, { size }) => sum + size, 0);
    let to = ticks[at] * step;
    return rows.map(({ row, size }) => {
      const from = to;
      to += (length * size) / whole;
      return { node: rowNode[row], from, to };
    });
  });
}
