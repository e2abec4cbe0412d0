// Reads what packing.py wrote.

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackColumn([size, base64]) {
  const planes = await inflate(base64);
  const cells = new Uint8Array(planes.length);
  for (let byte = 0, from = 0; byte < size; byte++) {
    for (let to = byte; to < cells.length; to += size) cells[to] = planes[from++];
  }
  return new (size === 4 ? Int32Array : Float64Array)(cells.buffer);
}

/** Nodes are in depth-first order: those from `node` up to `end[node]` are its subtree. */
function treeOf(rise) {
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

async function unpack(packed) {
  const data = JSON.parse(new TextDecoder().decode(await inflate(packed.info)));
  for (const [name, column] of Object.entries(packed.columns)) {
    data[name] = await unpackColumn(column);
  }
  let node = 0;
  data.leafNode = data.leafStep?.map((step) => (node += step));
  return Object.assign(data, treeOf(data.rise));
}
