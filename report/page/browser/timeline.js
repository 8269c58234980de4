// The timeline: its controls and axes, and what the pointer and the keys do on it.

class Timeline {
  // `flames` follow its view, if the job has samples.
  constructor(flames) {
    this.flames = flames;
    this.keys = Promise.resolve();
    this.keysDue = 0;
    this.section = d3.select('#timeline');
    this.canvas = this.section.select('canvas');
    this.timeAxis = this.section.select('svg').append('g').attr('class', 'time');
    this.rowAxis = this.section.select('svg').append('g').attr('class', 'rows');
    this.margin = {top: 22, right: 14, bottom: 2, left: 16 + 6.5 * d3.max(allRows, row => row.name.length)};
    this.picture = {arrows: [], messages: 0, rows: new Map()};
    this.zoom = d3.zoom()
                    .scaleExtent([1, Math.max(1, (report.timeline.until - report.timeline.from) / 20)])
                    .clickDistance(4)
                    // One finger scrolls the page.
                    .filter(() => d3.event.touches ? d3.event.touches.length > 1 : !d3.event.button)
                    .on('zoom', () => this.move())
                    .on('end', () => this.moved && address.go(this.window()));
    this.listen();
    address.listeners.push(view => this.show(view));
    onRestyle(() => address.tell());
  }

  listen() {
    explain(this.canvas, (x, y) => this.linesAt(x, y));
    this.canvas.call(this.zoom).on('dblclick.zoom', null).style('touch-action', 'pan-y');
    this.canvas.on('click', () => this.pick(...d3.mouse(this.canvas.node())));
    this.canvas.on('keydown', () => this.press(d3.event));
    d3.select('#zoom-in').on('click', () => this.zoomBy(3));
    d3.select('#zoom-out').on('click', () => this.zoomBy(1 / 3));
    d3.select('#zoom-all').on('click', () => this.zoomBy(0));
    d3.select('#taller').on('click', () => address.go({height: Math.min(this.view.height * 2, 64)}));
    d3.select('#shorter').on('click', () => address.go({height: Math.max(this.view.height / 2, 0.25)}));
    d3.select('#sort').on('change', () => address.go({sort: d3.event.target.value}));
    for (const key of ['messages', 'path'])
      d3.select(`#show-${key}`).on('change', () => address.go({[key]: Number(d3.event.target.checked)}));
    d3.select('#ranks').on('change', () => address.go({ranks: d3.event.target.value.trim()}));
  }

  window() {
    const [from, until] = this.scale.domain().map(Math.round);
    return {from, until};
  }

  // Keeps the window inside the run.
  goTo(middle, length, changes = {}) {
    const {from: first, until: last} = report.timeline;
    length = Math.round(Math.min(last - first, Math.max(length, 20)));
    const from = Math.round(Math.max(first, Math.min(last - length, middle - length / 2)));
    address.go({from, until: from + length, ...changes});
  }

  // Around the place that was picked, if that is in view.
  zoomBy(factor) {
    const {from, until, at} = this.view;
    this.goTo(from <= at && at <= until ? at : (from + until) / 2, (until - from) / factor);
  }

  // The place that was picked, if any of that is in view; or else the view's middle.
  instant() {
    const {from, until, row, at} = this.view;
    const [begin, end] = pickedSpan(this.view, this.call);
    const inView = this.rows.some(({id}) => id === row) && begin <= until && from <= end;
    return inView ? at : Math.round((from + until) / 2);
  }

  toRow(step) {
    const {from, until, row} = this.view;
    const place = this.rows.findIndex(({id}) => id === row) + step;
    const at = Math.max(from, Math.min(until, this.instant()));
    address.go({row: this.rows[Math.max(0, Math.min(this.rows.length - 1, place))].id, at});
  }

  // The view comes first, since an offline page may have more detail of it than of the whole run.
  async toCall(forwards) {
    const [view, at] = [this.view, this.instant()];
    const row = this.rows.find(({id}) => id === view.row) ?? this.rows[0];
    const look = ({from, until}) =>
        callBeside(row, at, forwards, forwards ? {from: at, until} : {from, until: at});
    const block = await look(view) ?? await look(report.timeline);
    const stuck = forwards && !stuckAt(row.id, at) ? stuckAt(row.id, Infinity) : undefined;
    const begin = block?.begin ?? stuck?.since;
    if (begin === undefined || address.of(view) !== address.of({})) return;
    const middle = view.from <= begin && begin < view.until ? (view.from + view.until) / 2 : begin;
    this.goTo(middle, view.until - view.from, {row: row.id, at: begin});
  }

  moveBy(part) {
    const {from, until} = this.view;
    this.goTo((from + until) / 2 + part * (until - from), until - from);
  }

  // Keys take effect in their order, though some must wait for the server.
  press(event) {
    const action = new Map([
                     ['ArrowLeft', () => this.moveBy(-1 / 4)],
                     ['ArrowRight', () => this.moveBy(1 / 4)],
                     ['ArrowUp', () => this.toRow(-1)],
                     ['ArrowDown', () => this.toRow(1)],
                     ['+', () => this.zoomBy(2)],
                     ['=', () => this.zoomBy(2)],
                     ['-', () => this.zoomBy(1 / 2)],
                     ['0', () => this.zoomBy(0)],
                     ['n', () => this.toCall(true)],
                     ['p', () => this.toCall(false)],
                     ['Escape', () => address.go({row: -1, at: -1})],
                   ]).get(event.key);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    ++this.keysDue;
    this.markBusy();
    this.keys = this.keys.then(action).catch(reportError).then(() => {
      --this.keysDue;
      this.markBusy();
    });
  }

  markBusy() { this.section.attr('aria-busy', this.keysDue > 0 || this.shown !== this.view); }

  layOut() {
    const {margin, rows, view} = this;
    const heat = rows.length > report.timeline.mostDrawnRows;
    const usual = heat ? 560 / rows.length : Math.max(4, Math.min(44, Math.floor(680 / rows.length)));
    const tallest = 8000;  // browsers refuse a canvas that is much larger
    this.rowHeight = Math.min(usual * Math.max(0.25, view.height), 400, tallest / rows.length);
    this.width = Math.max(100, this.section.select('.plot').node().clientWidth - margin.left - margin.right);
    const height = Math.round(this.rowHeight * rows.length);
    this.context = layOutPlot(this.section, margin, this.width, height);
    this.section.selectAll('svg > g').attr('transform', `translate(${margin.left}, ${margin.top})`);
    this.whole = d3.scaleLinear([report.timeline.from, report.timeline.until], [0, this.width]);
    this.scale = d3.scaleLinear([view.from, view.until], [0, this.width]);
    const factor = this.width / (this.whole(view.until) - this.whole(view.from));
    this.zoom.translateExtent([[0, 0], [this.width, height]]);
    this.canvas.property('__zoom', d3.zoomIdentity.scale(factor).translate(-this.whole(view.from), 0));
    this.labelRows();
  }

  // Where not all have room, the picked row comes first, and then the culprits in their order.
  labelRows() {
    const culprits = new Map(report.timeline.culprits.map((rank, place) => [rank, 1 / (1 + place)]));
    const weight = row => 2 * (row.id === this.view.row) + (culprits.get(row.rank) ?? 0);
    const labels = [];
    const placed = this.rows.map((row, index) => ({row, y: (index + 0.5) * this.rowHeight}));
    const taken = new Set();
    for (const label of placed.sort((one, other) => weight(other.row) - weight(one.row))) {
      const y = Math.round(label.y);
      if (taken.has(y)) continue;
      labels.push(label);
      for (let near = y - 11; near <= y + 11; ++near) taken.add(near);
    }
    this.rowAxis.selectAll('text')
        .data(labels.sort((one, other) => one.y - other.y))
        .join('text')
        .attr('x', -6)
        .attr('y', label => label.y + 4)
        .classed('culprit', label => culprits.has(label.row.rank))
        .text(label => label.row.name)
        .on('click',
            label => address.go({ranks: this.view.ranks === `${label.row.rank}` ? '' : `${label.row.rank}`}));
  }

  async show(view) {
    Object.assign(this, {view, rows: rowsInView(view), moved: false, call: undefined});
    d3.select('#ranks').property('value', view.ranks).attr('aria-invalid', !rowsOfRanks(view.ranks));
    d3.select('#sort').property('value', view.sort);
    for (const key of ['messages', 'path']) d3.select(`#show-${key}`).property('checked', view[key]);
    this.markBusy();
    this.layOut();
    this.draw();
    const picture = await answers.picture(view, this.rows, this.width);
    const call = await this.pickedCall(view, picture);
    if (this.view !== view) return;
    Object.assign(this, {picture, call});
    this.draw();
    drawInspector(view, call, this.placeAt(view.row, view.at, view.at));
    this.keepPickedInSight();
    await this.flames?.show(view, this.rows, picture);
    if (this.view === view) this.shown = view;
    this.markBusy();
  }

  // A call that has not returned is drawn beyond its last sign of life, and a poll with the time until the
  // next.
  async pickedCall(view, picture) {
    const {row, at} = view;
    if (!rowsById.has(row) || at < 0 || pickedStretch(view)) return undefined;
    const block =
        blocksIn(picture.rows.get(row)?.calls ?? [], at, at).find(one => !one.merged && at < one.end);
    return await answers.call(row, stuckAt(row, at)?.since ?? at) ??
        (block && answers.call(row, block.begin));
  }

  keepPickedInSight() {
    const place = this.rows.findIndex(({id}) => id === this.view.row);
    const picked = `${this.view.row} ${this.view.at}`;
    if (picked === this.lastPicked) return;
    this.lastPicked = picked;
    // After Back, the focus may be in a table far below.
    if (place < 0 || !document.activeElement.matches('body, #timeline *')) return;
    const top = this.canvas.node().getBoundingClientRect().top + place * this.rowHeight;
    const panel = document.getElementById('inspector');
    const floor = panel.hidden ? innerHeight : Math.min(innerHeight, panel.getBoundingClientRect().top);
    scrollBy(0, Math.min(top - 8, Math.max(0, top + this.rowHeight + 8 - floor)));
  }

  // During a gesture it draws what it has, and asks for one picture at a time.
  async move() {
    this.moved = true;
    this.scale = d3.zoomTransform(this.canvas.node()).rescaleX(this.whole);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
    if (this.asking) return;
    this.asking = true;
    const picture = await answers.picture(this.window(), this.rows, this.width);
    this.asking = false;
    if (!this.moved) return;
    this.picture = picture;
    this.draw();
  }

  draw() {
    const ticks = Math.max(2, this.width / 150);
    const [unit, size] =
        [['s', 1e9], ['ms', 1e6], ['us', 1e3]].find(([, size]) => this.scale.domain()[1] >= size) ??
        ['ns', 1];
    const inUnit = this.scale.copy().domain(this.scale.domain().map(time => time / size));
    const format = inUnit.tickFormat(ticks);
    this.timeAxis.call(
        d3.axisTop(inUnit).ticks(ticks).tickFormat(time => `${format(time)} ${unit}`).tickSizeOuter(0));
    const {view, rows, picture, call, scale, rowHeight} = this;
    this.painter = new Painter(this.context, {view, rows, picture, call, scale, rowHeight}).paint();
    const legend = this.section.select('.legend');
    drawLegend(legend, [...this.painter.legend].slice(0, 24));
    if (!this.rowAxis.select('.culprit').empty()) {
      const entry = legend.append('span');
      entry.append('b').attr('class', 'culprit').text('red label');
      entry.append('span').text(': at the root of a cause or a hang');
    }
    d3.select('#detail').text(this.limitWords());
  }

  limitWords() {
    const rows = this.rows.map(({id}) => this.picture.rows.get(id)).filter(Boolean);
    const {messages, arrows} = this.picture;
    const heat = this.rows.length > report.timeline.mostDrawnRows;
    const merged = rows.some(row => blocksIn(row.calls, ...this.scale.domain()).some(block => block.merged));
    const limits = [
      heat &&
          'a line shows the rank that is least in MPI of those that it covers; click it for the ranks around it',
      !heat && rows.some(row => row.heat) && 'of some ranks, this page has only their share in MPI',
      !heat && merged &&
          `calls within ${timeWords(d3.max(rows, row => row.resolution))} of each other are merged`,
      !heat && messages > arrows.length &&
          `about one message in ${d3.format(',.2~r')(messages / Math.max(arrows.length, 1))} is kept`,
      report.timeline.rowsLeftOut > 0 && `${plural(report.timeline.rowsLeftOut, 'row')} are left out`,
    ].filter(Boolean).join('; ');
    const remedy = served ? 'Zoom in, or choose ranks, for more.' : 'mpitap view has all detail.';
    return [
      !rowsOfRanks(this.view.ranks) && 'Those are not ranks of this page; write a list such as 0-3,7.',
      limits && `${limits[0].toUpperCase()}${limits.slice(1)}. ${remedy}`
    ].filter(Boolean)
        .join(' ');
  }

  rowAt(y) { return this.rows[Math.max(0, Math.min(this.rows.length - 1, Math.floor(y / this.rowHeight)))]; }

  // The longest of the layer's blocks in that time. A call may be narrower than the pixel that shows it.
  blockOf(id, layer, begin, end) {
    const near = blocksIn(this.picture.rows.get(id)?.[layer] ?? [], begin, end);
    const middle = (begin + end) / 2;
    return near.find(block => block.begin <= middle && middle < block.end) ??
        (begin < end ? near[d3.scan(near, (one, other) => other.end - other.begin - (one.end - one.begin))] :
                       undefined);
  }

  timesNear(x) { return [this.scale.invert(x - 1.5), this.scale.invert(x + 1.5)]; }

  pick(x, y) {
    const {id, rank} = this.rowAt(y);
    if (this.rows.length > report.timeline.mostDrawnRows) {
      const place = this.rows.indexOf(this.rowAt(y));
      const reach = Math.max(8, Math.ceil(2 / this.rowHeight));
      const near = this.rows.slice(Math.max(0, place - reach), place + reach);
      return address.go({ranks: rankList([rank, ...near.map(row => row.rank)])});
    }
    const time = Math.round(this.scale.invert(x));
    const block = stuckAt(id, time) ? undefined : this.blockOf(id, 'calls', ...this.timesNear(x));
    if (block?.merged && served) return this.goTo(time, 3 * (block.end - block.begin));
    address.go({row: id, at: block && !block.merged ? block.begin : time});
  }

  // What the picture alone tells of a place: `lines` in all, and some of that on its own.
  placeAt(id, begin, end) {
    const row = this.picture.rows.get(id);
    const time = (begin + end) / 2;
    if (!this.rows.includes(rowsById.get(id))) return {lines: []};
    if (!row || time < row.from || time > row.until) return {lines: ['not loaded', rowName(id)]};
    const [phase, pause, path] =
        ['phases', 'pauses', 'path'].map(layer => this.blockOf(id, layer, time, time));
    const where = [
      rowName(id), phase && `in phase ${phase.what}`, path && 'on the critical path'
    ].filter(Boolean).join(', ');
    const stuck = stuckAt(id, time);
    if (stuck) return {where, lines: [stuck.words, standingWords(stuck), where]};
    const call = this.blockOf(id, 'calls', begin, end);
    if (call) return {where, inCall: true, lines: [...blockLines(call), where]};
    if (time > row.knownUntil) return {where, lines: ['not recorded', 'its record ends before this', where]};
    if (row.heat) return {where, lines: [rowName(id), served ? '' : 'This page has only its share in MPI.']};
    const absent = ['outside this thread\'s calls', 'it may not have existed yet, or any more', where];
    if (pause?.what) return {where, lines: absent};
    const next = d3.bisector(block => block.begin).right(row.calls, time);
    const [before, after] = [row.calls[next - 1], row.calls[next]];
    const sample = tellingSamples(row, time, time).find(one => one.begin <= time && time < one.end)?.what;
    const unsure = this.blockOf(id, 'samples', time, time) && 'too short for the samples to tell more';
    const named = (words, block) => block && !block.merged && `${words} ${block.what.words}`;
    const lines = [
      pause ? 'not recorded' : 'computing', sample ? sampleWords(sample) : unsure, named('after', before),
      named('before', after), before && after && timeWords(after.begin - before.end), where
    ];
    return {where, sample, lines: lines.filter(Boolean)};
  }

  arrowNear(x, y) {
    return this.painter.arrows.find(arrow => {
      const [left, top] = [this.scale(arrow.begin), this.painter.middleOf(arrow.from)];
      const [across, down] = [this.scale(arrow.end) - left, this.painter.middleOf(arrow.to) - top];
      const along =
          Math.max(0, Math.min(1, ((x - left) * across + (y - top) * down) / (across ** 2 + down ** 2)));
      return Math.hypot(left + along * across - x, top + along * down - y) < 2.5;
    });
  }

  // A call's tip has only its own messages.
  async linesAt(x, y) {
    const {id} = this.rowAt(y);
    const {lines} = this.placeAt(id, ...this.timesNear(x));
    const block = this.blockOf(id, 'calls', ...this.timesNear(x));
    if (!block) {
      const arrow = this.arrowNear(x, y);
      return [
        ...lines,
        arrow &&
            `the line is a message of ${bytesWords(arrow.bytes)} from ${rowName(arrow.from)} to ${
                rowName(arrow.to)}, ${flightWords(arrow)}`
      ];
    }
    if (block.merged) return lines;
    const call = await (block.call ??= answers.call(id, block.begin));
    const own = [
      ...(call?.waits ?? []).map(wait => waitWords(wait, call)),
      ...(call?.operations ?? []).map(operationWords)
    ];
    return [...lines, ...own.slice(0, 4), own.length > 4 && 'and more: click'];
  }
}
