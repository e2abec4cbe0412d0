// Reads what packing.py wrote.
import { byId } from "./dom.js";

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {Uint8Array} planes The first bytes of all cells, then the second ones, and so on.
 * @param {boolean} isSteps
 */
function wholeNumbers(planes, isSteps) {
  const length = planes.length / 4;
  const column = new Int32Array(length);
  for (let row = 0, last = 0; row < length; row++) {
    const low = planes[row] | (planes[row + length] << 8);
    const high = planes[row + 2 * length] | (planes[row + 3 * length] << 8);
    column[row] = last = (isSteps ? last : 0) + (low | (high << 16));
  }
  return column;
}

/** @param {[size: number, isSteps: boolean, base64: string]} packed */
async function unpackColumn([size, isSteps, base64]) {
  const planes = await inflate(base64);
  if (size === 4) return wholeNumbers(planes, isSteps);
  const cells = new Uint8Array(planes.length);
  for (let byte = 0, from = 0; byte < size; byte++) {
    for (let to = byte; to < cells.length; to += size) cells[to] = planes[from++];
  }
  return new Float64Array(cells.buffer);
}

/**
 * @param {Int32Array} rise How many levels each node's parent lies above the node before it.
 * @returns {Tree}
 */
export function treeOf(rise) {
  const parent = new Int32Array(rise.length).fill(-1);
  const depth = new Int32Array(rise.length);
  const end = new Int32Array(rise.length).fill(rise.length);
  for (let node = 1; node < rise.length; node++) {
    let above = node - 1;
    for (let steps = rise[node]; steps > 0; steps--) {
      end[above] = node;
      above = parent[above];
    }
    parent[node] = above;
    depth[node] = depth[above] + 1;
  }
  return { parent, depth, end };
}

/**
 * Unpacks the page's data and hands it to `show`.
 * @template {Graph} Data
 * @param {(data: Data) => void} show
 */
export async function start(show) {
  try {
    const packed = JSON.parse(byId("data").textContent ?? "");
    const data = JSON.parse(new TextDecoder().decode(await inflate(packed.info)));
    const names = Object.keys(packed.columns);
    const columns = await Promise.all(names.map((name) => unpackColumn(packed.columns[name])));
    names.forEach((name, at) => (data[name] = columns[at]));
    show({ ...data, ...treeOf(data.rise) });
  } catch (error) {
    byId("weight").textContent = `This browser cannot show the report: ${error}`;
    throw error;
  }
  document.body.ariaBusy = "false";
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
}
