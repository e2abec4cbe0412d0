const ROW = 18;
const NARROWEST = 0.4;
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const fillOf = ([, light, dark]) => (darkScheme.matches ? dark : light);

/** At most `room` letters. Neighbours share their scope, so that goes before the name does. */
function shortened(label, room) {
  if (label.length <= room) return label;
  let depth = 0;
  const outsideBrackets = label.replace(/./gs, (letter) => {
    depth += "<([{".includes(letter) - (depth > 0 && ">)]}".includes(letter));
    return depth ? " " : letter;
  });
  const name = [...outsideBrackets.matchAll(/(?<=::|\.)[a-z_~$][\w$]*(?= |$)/gi)].at(-1);
  const end = name ? name.index + name[0].length : 0;
  if (end < room) return `${label.slice(0, room - 1)}…`;
  if (name[0].length < room) return `…${label.slice(end - room + 1, end)}`;
  return `${name[0].slice(0, room - 1)}…`;
}

/**
 * A flame graph with its root on top. Only the rows in view are painted, so any depth will do.
 *
 * `tree` has the columns parent, depth, end and swatch, and the list swatches. `host` has
 * label(node), describe(node) for the tooltip, and the handlers onSelect, onZoom and onLayout.
 */
class FlameGraph {
  focus = 0;
  selected = 0;
  isMatch = null;
  #hovered = -1;
  #rows = [];

  constructor(view, tree, host) {
    Object.assign(this, { view, tree, host });
    this.canvas = element("canvas");
    this.sheet = view.appendChild(element("div", {}, this.canvas));
    this.tooltip = element("div", { className: "tooltip", role: "tooltip", hidden: true });
    document.body.append(this.tooltip);
    view.onscroll = () => this.#hover(-1);
    view.onkeydown = (event) => this.#press(event);
    this.canvas.onmousemove = (event) => this.#hover(this.#nodeAt(event), event);
    this.canvas.onmouseleave = () => this.#hover(-1);
    this.canvas.onclick = (event) => {
      const node = this.#nodeAt(event);
      if (node >= 0) this.zoom(node);
    };
    addEventListener("resize", () => this.#layOut());
    darkScheme.addEventListener("change", () => this.#layOut());
  }

  /** Draw each node as wide as `width` says. */
  show(width) {
    this.width = width;
    this.focus = this.selected = this.view.scrollTop = 0;
    this.#layOut();
    this.host.onZoom(0);
  }

  zoom(node) {
    this.focus = node;
    this.#layOut();
    this.#select(node);
    this.host.onZoom(node);
    // Bring what lies below into view, under a few of its callers.
    const top = this.tree.depth[node] * ROW;
    if (top - this.view.scrollTop > this.view.clientHeight / 2) this.view.scrollTop = top - 3 * ROW;
  }

  highlight(isMatch) {
    this.isMatch = isMatch;
    this.#paint();
  }

  #layOut() {
    const { parent, depth, end, swatch } = this.tree;
    const { focus, width } = this;
    const full = this.view.clientWidth;
    const scale = full / width[focus];
    const rows = (this.#rows = []);
    const next = [];
    const used = new Set();
    const add = (node, x, size) => {
      (rows[depth[node]] ??= []).push({ node, x, size });
      next[depth[node] + 1] = x;
      used.add(swatch[node]);
    };
    const path = [];
    for (let node = focus; node >= 0; node = parent[node]) path.push(node);
    for (const node of path.reverse()) add(node, 0, full);
    for (let node = focus + 1; node < end[focus]; ) {
      const size = width[node] * scale;
      const x = next[depth[node]];
      next[depth[node]] += size;
      if (size >= NARROWEST) add(node, x, size);
      node = size >= NARROWEST ? node + 1 : end[node];
    }
    this.sheet.style.height = `${rows.length * ROW}px`;
    // A zoom does not shrink the view, or the page would jump under the pointer.
    this.view.style.height = `${Math.max(rows.length * ROW, focus && this.view.clientHeight)}px`;
    const swatches = [...used].sort((a, b) => a - b).map((index) => this.tree.swatches[index]);
    this.host.onLayout(swatches);
    this.#hover(-1);
  }

  #paint() {
    const { canvas, view, tree } = this;
    const height = Math.min(view.clientHeight, this.#rows.length * ROW);
    canvas.style.height = `${height}px`;
    canvas.width = view.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const style = getComputedStyle(view);
    const match = style.getPropertyValue("--match");
    const ink = style.color;
    const fills = tree.swatches.map(fillOf);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `11px ${style.fontFamily}`, strokeStyle: ink, lineWidth: 1.5 });
    const letter = pen.measureText("m").width;
    const top = Math.round(view.scrollTop);
    for (let row = Math.floor(top / ROW); row * ROW < top + height; row++) {
      const y = row * ROW - top;
      for (const { node, x, size } of this.#rows[row] ?? []) {
        const isMatch = this.isMatch?.(node);
        const inner = size > 3 ? size - 1 : size;
        pen.globalAlpha = row < tree.depth[this.focus] || (this.isMatch && !isMatch) ? 0.5 : 1;
        pen.fillStyle = isMatch ? match : fills[tree.swatch[node]];
        pen.fillRect(x, y, inner, ROW - 1);
        pen.globalAlpha = Math.min(1, pen.globalAlpha + 0.25);
        if (node === this.#hovered || (node && node === this.selected)) {
          pen.strokeRect(x + 0.75, y + 0.75, Math.max(inner - 1.5, 0), ROW - 2.5);
        }
        const room = Math.floor((size - 8) / letter);
        if (room < 3) continue;
        pen.fillStyle = ink;
        pen.fillText(shortened(this.host.label(node), room), x + 4, y + 12.5, size - 8);
      }
    }
  }

  #nodeAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.view.scrollTop) / ROW)];
    return row?.find(({ x, size }) => offsetX >= x && offsetX < x + size)?.node ?? -1;
  }

  #hover(node, event) {
    const { tooltip } = this;
    tooltip.hidden = node < 0;
    this.canvas.style.cursor = node < 0 ? "" : "pointer";
    if (node >= 0) {
      tooltip.replaceChildren(...this.host.describe(node));
      const { clientX: x, clientY: y } = event;
      const fitsBelow = y + 18 + tooltip.offsetHeight < innerHeight;
      tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
      tooltip.style.top = `${fitsBelow ? y + 18 : y - 10 - tooltip.offsetHeight}px`;
    }
    if (event && node === this.#hovered) return;
    this.#hovered = node;
    this.#paint();
  }

  #select(node) {
    const { view } = this;
    const top = this.tree.depth[node] * ROW;
    this.selected = node;
    view.scrollTop = Math.max(Math.min(view.scrollTop, top), top + ROW - view.clientHeight);
    this.#paint();
    this.host.onSelect(node);
  }

  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { parent, depth } = this.tree;
    const from = this.selected;
    const row = this.#rows[depth[from]] ?? [];
    const at = row.findIndex(({ node }) => node === from);
    const children = (this.#rows[depth[from] + 1] ?? []).filter(({ node }) => parent[node] === from);
    const moves = {
      ArrowUp: parent[from],
      ArrowDown: children.sort((a, b) => b.size - a.size)[0]?.node,
      ArrowLeft: row[at - 1]?.node,
      ArrowRight: row[at + 1]?.node,
    };
    if (event.key === "Enter") this.zoom(from);
    else if (event.key === "Escape") this.zoom(0);
    else if (!(event.key in moves)) return;
    else if (moves[event.key] >= 0) this.#select(moves[event.key]);
    event.preventDefault();
  }
}
