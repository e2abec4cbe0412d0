/** The weights of some tracks, by node and by function. Node 0 and function 0 are the root. */
class Weights {
  constructor(data, tracks) {
    this.data = data;
    this.isChosen = new Uint8Array(data.tracks.length);
    for (const track of tracks) this.isChosen[track] = 1;
    this.#sumNodes();
    this.#sumFunctions();
  }

  #sumNodes() {
    const { parent, leafTrack, leafNode, leafWeight, leafIsCut } = this.data;
    const own = new Float64Array(parent.length);
    const cut = new Float64Array(parent.length);
    for (let row = 0; row < leafNode.length; row++) {
      if (this.isChosen[leafTrack[row]]) (leafIsCut[row] ? cut : own)[leafNode[row]] += leafWeight[row];
    }
    const total = new Float64Array(parent.length);
    const width = new Float64Array(parent.length);
    for (let node = parent.length - 1; node >= 0; node--) {
      total[node] += own[node] + cut[node];
      width[node] += Math.abs(own[node]) + Math.abs(cut[node]);
      if (node) {
        total[parent[node]] += total[node];
        width[parent[node]] += width[node];
      }
    }
    this.nodes = { self: own, cut, total, width };
    this.whole = width[0];
  }

  #sumFunctions() {
    const { data, nodes } = this;
    this.self = new Float64Array(data.names.length);
    this.total = new Float64Array(data.names.length);
    for (let node = 0; node < data.function.length; node++) {
      this.self[data.function[node]] += nodes.self[node];
      if (data.isOutermost[node]) this.total[data.function[node]] += nodes.total[node];
    }
    this.#eachPrunedCall((row) => {
      this.self[data.callee[row]] += data.callSelf[row];
      this.total[data.callee[row]] += data.callTotal[row];
    });
    this.functions = [];
    for (let func = 1; func < data.names.length; func++) {
      if (this.self[func] || this.total[func]) this.functions.push(func);
    }
  }

  #eachPrunedCall(visit) {
    this.data.callTrack.forEach((track, row) => this.isChosen[track] && visit(row));
  }

  /** The callers and the callees of a function, as lists of [function, weight], heaviest first. */
  calls(func) {
    const { data } = this;
    const sides = [new Map(), new Map()];
    const add = (caller, callee, weight) => {
      if (callee === func) sides[0].set(caller, (sides[0].get(caller) ?? 0) + weight);
      if (caller === func) sides[1].set(callee, (sides[1].get(callee) ?? 0) + weight);
    };
    for (let node = 1; node < data.parent.length; node++) {
      const weight = this.nodes.total[node];
      if (weight) add(data.function[data.parent[node]], data.function[node], weight);
    }
    this.#eachPrunedCall((row) => add(data.caller[row], data.callee[row], data.callWeight[row]));
    return sides.map((side) => [...side].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])));
  }

  /** The width of the stacks that hold any marked function, each counted once. */
  covered(isMarked) {
    const { end, function: func } = this.data;
    let sum = 0;
    for (let node = 0; node < end.length; ) {
      if (isMarked[func[node]]) sum += this.nodes.width[node];
      node = isMarked[func[node]] ? end[node] : node + 1;
    }
    return sum;
  }
}
