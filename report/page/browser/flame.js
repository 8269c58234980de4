// The flame graph of the ranks and the time in view: routines outside MPI, each below its caller.

// `ownLines` are where it was sampled itself, and `lines` where it was at all.
const flameNode = name =>
    ({name, time: 0, own: 0, ownLines: new Map(), lines: new Map(), children: new Map()});
const addTo = (sums, key, time) => sums.set(key, (sums.get(key) ?? 0) + time);

// Times are those of the mean rank.
function flameOf(rows, picture, {from, until}) {
  const ranks = new Set(rows.map(row => row.rank)).size;
  const byStack = new Map();
  for (const row of rows.map(({id}) => picture.rows.get(id)).filter(Boolean)) {
    const timeOf = ({begin, end, density}) =>
        density * Math.max(0, Math.min(end, until) - Math.max(begin, from));
    // A sample stands for a whole period, of which the view may hold only a call.
    const room = Math.max(0, until - from - d3.sum(row.calls, timeOf));
    const ofMain = Math.min(1, room / d3.sum(row.samples.filter(sample => sample.what.stack), timeOf));
    for (const [samples, weight] of [[row.samples, ofMain], [row.otherSamples, 1]]) {
      for (const sample of samples) {
        const [{stack}, time] = [sample.what, weight * timeOf(sample) / ranks];
        if (stack && time > 0) addTo(byStack, stack, time);
      }
    }
  }
  const [root, byRoutine] = [flameNode('all'), new Map()];
  for (const [innermost, time] of byStack) {
    const frames = [];
    for (let stack = innermost; stack; stack = stack.caller) frames.unshift(stack.frame);
    let node = root;
    root.time += time;
    for (const frame of frames) {
      if (!node.children.has(frame.routine)) node.children.set(frame.routine, flameNode(frame.routine));
      node = node.children.get(frame.routine);
      node.time += time;
      addTo(node.lines, frame, time);
    }
    node.own += time;
    addTo(node.ownLines, innermost.frame, time);
    for (const routine of new Set(frames.map(frame => frame.routine))) addTo(byRoutine, routine, time);
  }
  return {root, byRoutine, ranks: new Set(rows.map(row => row.rank))};
}

// The boxes that are wide enough to see. A path is a list of routines from the top. Those above the end of
// the path `zoom` have the whole width.
function flameBoxes(node, whole, zoom, path = [], left = 0) {
  const above = path.length < zoom.length;
  if (!above && (node.time < whole / 400 || path.length > zoom.length + 60)) return [];
  const children = [...node.children.values()]
                       .filter(child => !above || child.name === zoom[path.length])
                       .sort((one, other) => d3.ascending(one.name, other.name));
  let next = left;
  return [
    {node, path, above, left: left / whole, width: above ? 1 : node.time / whole},
    ...children.flatMap(
        child => flameBoxes(child, whole, zoom, [...path, child.name], (next += child.time) - child.time))
  ];
}

// The routines that a cause of the report names on any of these ranks.
const routinesOfCause = (cause, ranks) =>
    cause.roots.filter(root => root.ranks.some(rank => ranks.has(rank))).flatMap(root => root.routines);

class Flames {
  constructor() {
    this.zoom = [];
    const suspect = report.timeline.culprits[0] ?? rowsInView({ranks: '', sort: 'computing'})[0].rank;
    d3.select('#compare').attr('placeholder', 'none').on('change', () => {
      const rank = parseInt(d3.event.target.value);
      address.go({compare: rank >= 0 ? rank : -1});
    });
    d3.select('#compare-slowest').text(`rank ${suspect}`).on('click', () => address.go({compare: suspect}));
  }

  async show(view, rows, picture) {
    const chosen = allRows.filter(row => row.rank === view.compare);
    const others = rows.filter(row => row.rank !== view.compare);
    const comparing = chosen.length > 0 && others.length > 0;
    const parts = comparing ? [[chosen, await answers.picture(view, chosen, 2000)], [others, picture]] :
                              [[rows, picture]];
    if (address.of(view) !== address.of({})) return;
    this.view = view;
    this.loaded = parts.every(([, one]) => one.rows.size > 0);
    this.graphs = parts.map(([some, one]) => flameOf(some, one, view));
    d3.select('#compare').property('value', view.compare >= 0 ? view.compare : '');
    d3.select('#routine').property('hidden', true);
    this.draw();
  }

  // The time of the box that was zoomed into, in the graph that has most of it.
  whole() {
    const boxOf = ({root}) => this.zoom.reduce((node, name) => node?.children.get(name), root);
    return d3.max(this.graphs, graph => boxOf(graph)?.time ?? 0);
  }

  draw() {
    const {view, graphs} = this;
    const parent = d3.select('#flames').text('');
    if (!this.loaded) return parent.append('p').text('The samples of this view are not loaded.');
    if (this.whole() === 0) this.zoom = [];
    const remarks = [
      view.compare >= 0 && graphs.length === 1 &&
          `Rank ${view.compare} is not on this page, or no other is in view.`,
      isCloseLook(view.from, view.until) &&
          'The view is shorter than ten periods of sampling, so much of this is chance.',
      graphs.some(graph => this.namedIn(graph).size > 0) && 'Red marks the routines that the causes name.'
    ];
    parent.append('p').attr('class', 'hint').text(remarks.filter(Boolean).join(' '));
    if (this.whole() === 0) return parent.append('p').text('No sample outside MPI lies in this view.');
    if (graphs.length > 1) parent.append('p').attr('class', 'verdict').text(this.verdict());
    graphs.forEach((graph, index) => this.drawGraph(parent, graph, index));
  }

  namedIn({ranks, byRoutine}) {
    return new Set(
        report.causes.flatMap(cause => routinesOfCause(cause, ranks)).filter(name => byRoutine.has(name)));
  }

  verdict() {
    const causes = report.causes.filter(cause => routinesOfCause(cause, this.graphs[0].ranks).length > 0);
    return causes.length > 0 ? `The report says: ${causes.map(cause => cause.finding).join(' ')}` :
                               `The report names no routine of rank ${this.view.compare} as a cause.`;
  }

  // Ranks may reach one routine through different callers, so the comparison is of its whole time.
  wordsOf(node, index) {
    const [own, other] = [index, 1 - index].map(one => this.graphs[one]?.byRoutine);
    const compared = other && own.has(node.name) ?
        `; under all its callers ${timeWords(own.get(node.name))}, and ${
            timeWords(other.get(node.name))} in the other graph` :
        '';
    return `${timeWords(node.time)}, of which ${timeWords(node.own)} its own${compared}`;
  }

  drawGraph(parent, graph, index) {
    const {root, ranks} = graph;
    const whose = ranks.size === 1 ? `Rank ${[...ranks][0]}` :
                                     `The mean of ${plural(ranks.size, index > 0 ? 'other rank' : 'rank')}`;
    parent.append('h3').text(`${whose}: ${timeWords(root.time)}`);
    const boxes = flameBoxes(root, this.whole(), this.zoom);
    const flame = parent.append('div')
                      .attr('class', 'flame')
                      .style('height', `${22 * (1 + (d3.max(boxes, box => box.path.length) ?? 0))}px`);
    const letters = flame.node().clientWidth / 7;
    // Where a name has no room, its namespace or module goes first.
    const labelOf = ({node: {name}, width}) =>
        name.length > width * letters ? name.replace(/^.*(::|_MOD_)(?=.)/, '') : name;
    const [named, pale] = [this.namedIn(graph), themeColor('computing')];
    const red = d3.interpolateRgb(pale, themeColor('waiting'))(0.75);
    const colorOf = ({node}) => named.has(node.name) ? red : d3.hcl(hueOf(node.name), 18, d3.hcl(pale).l);
    flame.selectAll('button')
        .data(boxes)
        .join('button')
        .text(labelOf)
        .attr('title', ({node}) => `${node.name}: ${this.wordsOf(node, index)}`)
        .classed('above', box => box.above)
        .classed('named', ({node}) => named.has(node.name))
        .style('left', box => `${100 * box.left}%`)
        .style('width', box => `${100 * box.width}%`)
        .style('top', box => `${22 * box.path.length}px`)
        .style('background', colorOf)
        .on('click', box => this.pick(box, index));
    shareTabStop(flame, 'button');
  }

  pick({node, path}, index) {
    this.zoom = path;
    this.draw();
    const flame = d3.select(d3.selectAll('.flame').nodes()[index]);
    const button = flame.selectAll('button').filter(box => box.node === node).node();
    const close = () => {
      d3.select('#routine').property('hidden', true);
      button?.focus();
    };
    close();
    if (path.length === 0) return;
    const [facts, code] = openPanel('#routine', close);
    const lines = node.own > 0 ? node.ownLines : node.lines;
    const [frame] = [...lines].sort((one, other) => other[1] - one[1])[0];
    facts.append('h3').text(frameWords(frame));
    facts.append('p').text(this.wordsOf(node, index));
    drawSource(code, frame);
    document.getElementById('routine').scrollIntoView({block: 'nearest'});
  }
}
