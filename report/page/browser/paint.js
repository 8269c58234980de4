// Draws one frame of the timeline: `rows` of `picture`, each `rowHeight` high, with `scale` from time to x.

// One line of pixels. Each mixes the colours of all that lies in it, by their time.
class Strip {
  constructor(scale, columns, {r, g, b}) {
    this.columns = columns;
    [this.from, this.until] = scale.domain();
    this.pixels = new Uint8ClampedArray(4 * columns);
    for (let x = 0; x < columns; ++x) this.pixels.set([r, g, b, 255], 4 * x);
  }

  // `colorOf` may give nothing.
  cover(blocks, colorOf) {
    if (blocks.length === 0) return this;
    const sums = new Float32Array(4 * this.columns);
    const pixelAt = time =>
        Math.max(0, Math.min(this.columns, (time - this.from) / (this.until - this.from) * this.columns));
    for (const block of blocksIn(blocks, this.from, this.until)) {
      const [left, right, color] = [pixelAt(block.begin), pixelAt(block.end), colorOf(block.what)];
      for (let x = Math.floor(left); color && x < right; ++x) {
        const weight = (Math.min(right, x + 1) - Math.max(left, x)) * Math.min(block.density, 1);
        sums[4 * x] += weight * color.r;
        sums[4 * x + 1] += weight * color.g;
        sums[4 * x + 2] += weight * color.b;
        sums[4 * x + 3] += weight;
      }
    }
    for (let at = 0; at < sums.length; at += 4) {
      const covered = sums[at + 3];
      for (let part = at; covered > 0 && part < at + 3; ++part)
        this.pixels[part] += (sums[part] / covered - this.pixels[part]) * Math.min(covered, 1);
    }
    return this;
  }
}

// The time after a thread's record ends, as a layer.
const afterItsEnd = ({knownUntil}) =>
    knownUntil < report.timeline.until ? [{begin: knownUntil, end: Infinity, density: 1}] : [];

class Painter {
  constructor(context, frame) {
    Object.assign(this, frame, {context, colors: new Map()});
    this.width = this.scale.range()[1];
    this.columns = context.canvas.width;
    this.x = this.scale.copy().clamp(true);
    this.places = new Map(this.rows.map((row, index) => [row.id, index]));
    this.line = Object.assign(document.createElement('canvas'), {width: this.columns, height: 1});
    this.legend = new Map([[
      report.timeline.period > 0 ? 'computing, with a pale hue for each routine' : 'computing',
      this.color('computing')
    ]]);
    context.imageSmoothingEnabled = false;
    context.font = '11px system-ui, sans-serif';
    context.textBaseline = 'middle';
  }

  color(name) {
    if (!this.colors.has(name)) this.colors.set(name, themeColor(name));
    return this.colors.get(name);
  }

  // The same, with an entry in the legend.
  shown(words, name) {
    this.legend.set(words, this.color(name));
    return this.color(name);
  }

  // Routines and phases take the lightness of a colour of the theme.
  tint(like, name) {
    const key = `${like} ${name}`;
    if (!this.colors.has(key))
      this.colors.set(key, d3.rgb(d3.hcl(hueOf(name), 18, d3.hcl(this.color(like)).l)));
    return this.colors.get(key);
  }

  middleOf(id) { return (this.places.get(id) + 0.5) * this.rowHeight; }

  stretch(pixels, top, height) {
    this.line.getContext('2d').putImageData(new ImageData(pixels, this.columns, 1), 0, 0);
    this.context.drawImage(this.line, 0, top, this.width, height);
  }

  paint() {
    this.context.clearRect(0, 0, this.width, this.rows.length * this.rowHeight);
    this.rows.length > report.timeline.mostDrawnRows ? this.paintHeatMap() : this.paintRows();
    this.paintStuck();
    this.paintPicked();
    return this;
  }

  paintRows() {
    const gap = Math.round(this.rowHeight / 8);
    this.rows.forEach(({id}, index) => {
      const [row, top] = [this.picture.rows.get(id), index * this.rowHeight + gap / 2];
      if (row?.heat) this.paintHeat([row], top, this.rowHeight - gap);
      if (row?.heat === '') this.paintRow(id, row, top, this.rowHeight - gap);
      this.paintNotLoaded(row, top, this.rowHeight - gap);
    });
    this.arrows = this.view.messages ? this.fewOf(this.picture.arrows) : [];
    const strength = this.arrows.length > 150 || this.call ? 0.22 : 0.6;
    this.strokeLines(this.arrows, Object.assign(themeColor('ink'), {opacity: strength}), 1);
    if (this.view.path) this.paintPath();
  }

  // Hatches what lies outside the picture that the row is from.
  paintNotLoaded(row, top, height) {
    const [left, right] = row ? [this.x(row.from), this.x(row.until)] : [0, 0];
    for (const [x, width] of [[0, left], [right, this.width - right]].filter(([, width]) => width >= 0.5)) {
      this.legend.set(
          'not loaded', 'repeating-linear-gradient(135deg, var(--paused) 0 1px, var(--paper) 0 3px)');
      this.context.fillStyle = this.hatching ??= this.makeHatching();
      this.context.fillRect(x, top, width, height);
    }
  }

  makeHatching() {
    const tile = Object.assign(document.createElement('canvas'), {width: 8, height: 8}).getContext('2d');
    Object.assign(tile, {fillStyle: this.color('paper')}).fillRect(0, 0, 8, 8);
    tile.fillStyle = this.color('paused');
    for (let x = 0; x < 8; ++x) tile.fillRect(x, 7 - x, 1, 1);
    return this.context.createPattern(tile.canvas, 'repeat');
  }

  // A call has the row's full height, and its wait the lower two thirds of that.
  paintRow(id, row, top, height) {
    const families = {
      message: 'sends and receives',
      completion: 'waits and tests',
      collective: 'collectives',
      window: 'one-sided',
      file: 'MPI-IO',
      other: 'other calls'
    };
    const stateColor = ({activity}) => activity.color && this.shown(activity.words, activity.color);
    const unknown = stuckAt(id, row.knownUntil) ? [] : afterItsEnd(row);
    const samples = tellingSamples(row, ...this.scale.domain());
    const strip =
        new Strip(this.scale, this.columns, this.color('computing'))
            .cover(
                samples,
                what => stateColor(what) || (what.stack && this.tint('computing', what.stack.frame.routine)))
            .cover(unknown, () => this.shown('not recorded', 'paused'))
            .cover(row.pauses, absent => absent ? this.color('paper') : this.shown('not recorded', 'paused'))
            .cover(row.calls, site => this.shown(families[site.family], site.family));
    this.stretch(strip.pixels, top, height);
    strip.cover(row.waits, () => this.shown('waiting for another rank', 'waiting'));
    this.stretch(strip.pixels, top + height / 3, height * 2 / 3);
    // A thread can lack its core inside a call too.
    strip.cover(samples, what => what.activity.color === 'starved' && stateColor(what));
    this.stretch(strip.pixels, top + height * 5 / 6, height / 6);
    if (row.phases.length > 0) {
      const colorOf = name => this.legend.set(`phase ${name}`, this.tint('faint', name)).get(`phase ${name}`);
      this.stretch(
          new Strip(this.scale, this.columns, this.color('paper')).cover(row.phases, colorOf).pixels, top,
          height / 7);
    }
    if (height >= 16) this.nameRoutines(row, samples, top + height * 0.76);
  }

  // Where one routine runs for long enough, and calls leave room.
  nameRoutines(row, samples, y) {
    const runs = [];
    for (const {begin, end, what} of samples) {
      const name =
          [what.stack?.frame.routine, what.activity.color && what.activity.words].filter(Boolean).join(', ');
      const last = runs.at(-1);
      last?.name === name && this.x(begin) - this.x(last.end) < 8 ? last.end = end :
                                                                    runs.push({begin, end, name});
    }
    this.context.fillStyle = this.color('ink');
    for (const {begin, end, name} of runs) {
      const spare = (this.x(end) - this.x(begin) - this.context.measureText(name).width) / 2;
      if (name === '' || spare < 3) continue;
      const [first, last] = [this.x(begin) + spare, this.x(end) - spare].map(this.scale.invert);
      const inCalls = d3.sum(
          blocksIn(row.calls, first, last),
          call => call.density * (Math.min(last, call.end) - Math.max(first, call.begin)));
      if (inCalls < (last - first) / 4) this.context.fillText(name, this.x(begin) + spare, y);
    }
  }

  // For each column of pixels, from 0 to 1; or NaN where nothing was recorded.
  sharesInMpi(row) {
    const [from, until] = this.scale.domain();
    if (row.heat === '') {
      const strip = new Strip(this.scale, this.columns, d3.rgb(0, 0, 0))
                        .cover(row.calls, () => d3.rgb(255, 0, 0))
                        .cover(row.pauses, () => d3.rgb(0, 255, 0))
                        .cover(afterItsEnd(row), () => d3.rgb(0, 255, 0));
      return x => strip.pixels[4 * x + 1] > 127 ? NaN : strip.pixels[4 * x] / 255;
    }
    const cellsPerTime = row.heat.length / (row.until - row.from);
    return x => {
      const time = from + (x + 0.5) / this.columns * (until - from);
      const code = row.heat.charCodeAt((time - row.from) * cellsPerTime);
      return code >= 65 && time < row.knownUntil ? (code - 65) / 25 : NaN;
    };
  }

  // Of several ranks, a pixel shows the one that is least in MPI: the others may be waiting for it.
  paintHeat(rows, top, height) {
    const least = new Float32Array(this.columns).fill(2);
    for (const shareAt of rows.map(row => this.sharesInMpi(row))) {
      for (let x = 0; x < this.columns; ++x) least[x] = shareAt(x) < least[x] ? shareAt(x) : least[x];
    }
    const [cold, hot] = [this.color('computing'), this.shown('in MPI', 'heat')];
    const pixels = new Uint8ClampedArray(4 * this.columns).fill(255);
    least.forEach((share, x) => {
      const [from, part] = share > 1 ? [this.shown('not recorded', 'paused'), 0] : [cold, share];
      pixels[4 * x] = from.r + part * (hot.r - from.r);
      pixels[4 * x + 1] = from.g + part * (hot.g - from.g);
      pixels[4 * x + 2] = from.b + part * (hot.b - from.b);
    });
    this.stretch(pixels, top, height);
  }

  paintHeatMap() {
    const step = Math.max(1, Math.ceil(1 / this.rowHeight));
    for (let first = 0; first < this.rows.length; first += step) {
      const rows =
          this.rows.slice(first, first + step).map(({id}) => this.picture.rows.get(id)).filter(Boolean);
      const [top, bottom] = [first, first + step].map(index => Math.round(index * this.rowHeight));
      if (rows.length > 0) this.paintHeat(rows, top, bottom - top);
      this.paintNotLoaded(rows[0], top, bottom - top);
    }
    this.arrows = [];
  }

  // Those in view; if they would hide the rows, an even choice of them.
  fewOf(lines) {
    const [from, until] = this.scale.domain();
    const inView = lines.filter(
        line => line.end >= from && line.begin <= until && this.places.has(line.from) &&
            this.places.has(line.to));
    const goldenRatio = 0.6180339887;
    return inView.filter((_, index) => index * goldenRatio % 1 < this.width / 3 / inView.length);
  }

  strokeLines(lines, color, lineWidth) {
    const context = Object.assign(this.context, {strokeStyle: color, lineWidth});
    const [from, until] = this.scale.domain();
    context.beginPath();
    for (const line of lines.filter(one => this.places.has(one.from) && this.places.has(one.to))) {
      // A canvas cannot draw a line whose ends are a billion pixels away.
      const y = d3.interpolateNumber(this.middleOf(line.from), this.middleOf(line.to));
      const along = time => Math.max(0, Math.min(1, (time - line.begin) / (line.end - line.begin)));
      const [first, last] = line.end > line.begin ? [along(from), along(until)] : [0, 1];
      context.moveTo(this.x(line.begin), y(first));
      context.lineTo(this.x(line.end), y(last));
    }
    context.stroke();
  }

  // It has an edge that keeps it visible on any colour.
  paintPath() {
    const paths = this.rows.map(
        ({id}) => [id, blocksIn(this.picture.rows.get(id)?.path ?? [], ...this.scale.domain())]);
    const rowEndingAt = new Map(paths.flatMap(([id, blocks]) => blocks.map(block => [block.end, id])));
    const crossings = this.fewOf(paths.flatMap(
        ([to, blocks]) => blocks.map(({begin}) => ({from: rowEndingAt.get(begin), to, begin, end: begin}))));
    for (const [color, edge] of [['paper', this.rowHeight > 10 ? 2 : 0], ['path', 0]]) {
      const thickness = Math.min(3, this.rowHeight / 3) + edge;
      this.context.fillStyle = this.color(color);
      for (const [id, blocks] of paths) {
        for (const {begin, end, density} of blocks) {
          this.context.globalAlpha = density;
          this.context.fillRect(
              this.x(begin), this.middleOf(id) - thickness / 2, this.x(end) - this.x(begin), thickness);
        }
      }
      this.context.globalAlpha = 1;
      if (crossings.length < this.width / 8) this.strokeLines(crossings, this.color(color), 1.5 + edge);
    }
  }

  // Calls that have not returned go on to the end, where arrows tell whom they wait for.
  paintStuck() {
    const {context, rowHeight, width} = this;
    const stuck =
        standing.filter(thread => this.places.has(thread.row) && thread.since < this.scale.domain()[1]);
    for (const thread of stuck) {
      const [left, middle] = [this.x(thread.since), this.middleOf(thread.row)];
      const height = Math.max(1, rowHeight - Math.round(rowHeight / 8));
      if (thread.inMpi) {
        context.fillStyle = this.shown('has not returned', 'stuck');
        context.fillRect(left, middle - height / 2, width - left, height);
      }
      context.fillStyle = this.color(thread.inMpi ? 'paper' : 'ink');
      const room = width - this.x(thread.since) - 70 - context.measureText(thread.words).width;
      if (rowHeight >= 14 && room > 0)
        context.fillText(thread.words, this.x(thread.since) + 6, middle - height / 4);
    }
    if (rowHeight < 6 || this.scale.domain()[1] < report.timeline.until) return;
    const rowOfRank = new Map(this.rows.toReversed().map(row => [row.rank, row.id]));
    stuck.forEach((thread, index) => {
      for (const rank of thread.waitsFor.filter(awaited => rowOfRank.has(awaited)))
        this.strokeArrow(
            width - 10 - index % 6 * 10, this.middleOf(thread.row), this.middleOf(rowOfRank.get(rank)));
    });
  }

  strokeArrow(x, from, to) {
    const back = to > from ? -7 : 7;
    const path = new Path2D(`M${x},${from}V${to}m-4,${back}l4,${- back}l4,${back}`);
    for (const [color, lineWidth] of [['paper', 4], ['path', 2]])
      Object.assign(this.context, {strokeStyle: this.color(color), lineWidth}).stroke(path);
  }

  paintPicked() {
    const {context, call, view} = this;
    if (!this.places.has(view.row)) return;
    const lit = this.color('lit');
    const [begin, end] = pickedSpan(view, call);
    const height = Math.max(4, this.rowHeight - 2);
    this.strokeLines((call?.operations ?? []).map(operation => operation.message).filter(Boolean), lit, 3);
    if (end < this.scale.domain()[0] || begin > this.scale.domain()[1]) return;
    Object.assign(context, {strokeStyle: lit, lineWidth: 2})
        .strokeRect(
            this.x(begin), this.middleOf(view.row) - height / 2, Math.max(1, this.x(end) - this.x(begin)),
            height);
  }
}
