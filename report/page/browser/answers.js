// Pictures of a window and single calls, from the server or from what the page holds. page/answers.cpp and
// page/glossary.cpp write them.

// In the order of analysis::Activity, each with its colour if that is not its routine's.
const activities = [
  ['running'], ['ready, without a core', 'starved'], ['in page faults', 'faults'], ['in system calls'],
  ['in file I/O', 'io'], ['asleep', 'blocked'], ['blocked', 'blocked'], ['not seen'],
  ['idle in a thread pool', 'idle'], ['idle in a thread pool', 'idle'], [], [],
  ['formatting output', 'io'], ['pickling'], ['waiting for a lock', 'idle'], ['waiting for a lock', 'blocked'],
  ['waiting for a device'], ['waiting for a device'], ['waiting for a child process']
].map(([words, color]) => ({words, color}));

class Glossary {
  constructor({frames, sites, paths, stacks, names}) {
    this.names = names;
    this.frames = frames.map(([routine, place, source]) => ({routine: routine || 'unknown', place, source}));
    this.sites = sites.map(([words, family, frame]) => ({words, family, frame: this.frames[frame]}));
    this.paths =
        paths.map(([site, ...all]) => ({site: this.sites[site], frames: all.map(id => this.frames[id])}));
    this.stacks = [null];
    for (const [caller, frame] of stacks)
      this.stacks.push({caller: this.stacks[caller], frame: this.frames[frame]});
  }

  blocks(numbers, meaningOf) {
    const blocks = [];
    for (let index = 0, end = 0; index < numbers.length; index += 5) {
      const begin = end + numbers[index];
      const length = numbers[index + 1];
      end = begin + length;
      blocks.push({
        begin,
        end,
        density: 1 - numbers[index + 2] / length,
        what: meaningOf(numbers[index + 3]),
        merged: numbers[index + 4]
      });
    }
    return blocks;
  }

  message([from, to, sent, took, bytes], origin = 0) {
    return {from, to, begin: origin + sent, end: origin + sent + took, bytes};
  }

  sample(what) {
    return {
      stack: this.stacks[Math.floor(what / activities.length)],
      activity: activities[what % activities.length]
    };
  }

  // See analysis::PictureRow.
  picture({from, until, messages, arrows, rows}) {
    const sample = what => this.sample(what);
    const row = ([id, heat, resolution, calls, waits, path, phases, pauses, samples, others, ends]) => [id, {
      from,
      until,
      heat,
      resolution,
      leaveBefore: ends[0],
      enterAfter: ends[1],
      knownUntil: ends[2],
      calls: this.blocks(calls, site => this.sites[site]),
      waits: this.blocks(waits, kind => report.timeline.waitKinds[kind]),
      path: this.blocks(path, Number),
      phases: this.blocks(phases, name => this.names[name]),
      pauses: this.blocks(pauses, Number),
      samples: this.blocks(samples, sample),
      otherSamples: this.blocks(others, sample),
    }];
    return {
      from,
      until,
      messages,
      arrows: arrows.map(arrow => this.message(arrow)),
      rows: new Map(rows.map(row))
    };
  }

  call([row, begin, length, path, folded, unfinished, operations, operationsLeftOut, waits]) {
    const operation = ([kind, part, state, verb, object, peer, tag, place, bytes, bytesReceived, message]) =>
        ({
          kind: ['send', 'receive', 'probe', 'collective', 'transfer', 'file', 'counter'][kind],
          part: ['whole', 'start', 'end'][part],
          state: ['open', 'completed', 'cancelled', 'freed', 'refused'][state],
          verb: this.names[verb],
          object: this.names[object],
          peer,
          tag,
          place,
          bytes,
          bytesReceived,
          message: message && this.message(message, begin),
        });
    const wait = ([kind, time, span, cause, came, site]) => ({
      kind: report.timeline.waitKinds[kind],
      time,
      span,
      cause,
      came: begin + came,
      site: this.sites[site]
    });
    return {
      ...this.paths[path],
      row,
      begin,
      end: begin + length,
      folded,
      unfinished,
      operations: operations.map(operation),
      operationsLeftOut,
      waits: waits.map(wait),
    };
  }
}

const glossary = new Glossary(report.glossary);

class EmbeddedAnswers {
  constructor() {
    // The narrowest first, and heat maps last.
    const isHeat = picture => picture.rows[0]?.[1] ? 1 : 0;
    this.pictures = [...report.pictures]
                        .sort(
                            (one, other) => isHeat(one) - isHeat(other) ||
                                one.until - one.from - (other.until - other.from))
                        .map(picture => glossary.picture(picture));
    this.calls = report.calls.map(call => glossary.call(call));
    this.callsOfRow = new Map();
    for (const call of this.calls) {
      if (!this.callsOfRow.has(call.row)) this.callsOfRow.set(call.row, []);
      this.callsOfRow.get(call.row).push(call);
    }
  }

  // Each row comes from the most detailed picture that has it.
  async picture({from, until}, rows) {
    const covering = this.pictures.filter(picture => picture.from <= from && until <= picture.until);
    const found = rows.map(({id}) => [id, covering.find(picture => picture.rows.has(id))?.rows.get(id)]);
    const ofArrows = covering.find(picture => rows.every(({id}) => picture.rows.get(id)?.heat === '')) ??
        covering.findLast(picture => picture.arrows.length > 0);
    return {arrows: ofArrows?.arrows ?? [], messages: ofArrows?.messages ?? 0, rows: new Map(found)};
  }

  // The innermost.
  async call(row, at) {
    const around =
        (this.callsOfRow.get(row) ??
         []).filter(call => call.begin <= at && (at < call.end || (call.unfinished && at === call.end)));
    return around[d3.scan(around, (one, other) => one.end - one.begin - (other.end - other.begin))];
  }
}

class ServedAnswers {
  async ask(name, query, method = 'GET') {
    try {
      const response = await fetch(`${name}?${new URLSearchParams(query)}`, {method});
      if (!response.ok) throw new Error(await response.text() || 'it no longer knows this address');
      d3.select('#trouble').text('');
      return await response.json();
    } catch (error) {
      d3.select('#trouble').text(`mpitap view did not answer: ${error.message}`);
      return undefined;
    }
  }

  async picture({from, until}, rows, columns) {
    const ranks =
        rows.length < report.timeline.rows.length ? {ranks: rankList(rows.map(row => row.rank))} : {};
    const answer = await this.ask('picture', {from, until, columns: Math.ceil(columns), ...ranks});
    return answer ? new Glossary(answer.glossary).picture(answer.picture) :
                    {arrows: [], messages: 0, rows: new Map()};
  }

  async call(row, at) {
    const answer = await this.ask('call', {row, at});
    return answer?.call ? new Glossary(answer.glossary).call(answer.call) : undefined;
  }
}

const served = report.pictures === undefined;
const answers = served ? new ServedAnswers() : new EmbeddedAnswers();

// Those of one layer that touch the time.
function blocksIn(blocks, begin, end) {
  return blocks.slice(
      d3.bisector(block => block.end).left(blocks, begin),
      d3.bisector(block => block.begin).right(blocks, end));
}

// A sample stands for a whole period. Over many periods that gives the right shares, but at a closer look it
// tells nothing of a call, or a gap between calls, that is much shorter than one.
const timesPeriod = 10;
const isCloseLook = (from, until) => until - from < timesPeriod * report.timeline.period;

// The parts of a row's samples that can be shown in a view.
function tellingSamples(row, from, until) {
  const {period} = report.timeline;
  const samples = blocksIn(row.samples, from, until);
  if (!isCloseLook(from, until)) return samples;
  const edges = blocksIn(row.calls, from - period, until + period).flatMap(call => [call.begin, call.end]);
  return d3.pairs([row.leaveBefore, ...edges, row.enterAfter])
      .filter(([begin, end]) => end - begin >= period / timesPeriod)
      .flatMap(
          ([begin, end]) => blocksIn(samples, begin, end).map(
              sample => ({...sample, begin: Math.max(begin, sample.begin), end: Math.min(end, sample.end)})));
}

// The first of a row's calls that begins after `at`, or the last that has ended by then. It looks within
// `window`, and has the server take merged blocks apart.
async function callBeside(row, at, forwards, window) {
  if (window.from >= window.until) return undefined;
  const picture = await answers.picture(window, [row], 1000);
  const blocks = blocksIn(picture.rows.get(row.id)?.calls ?? [], window.from, window.until);
  for (const block of forwards ? blocks : blocks.toReversed()) {
    const part = {from: Math.max(block.begin, window.from), until: Math.min(block.end, window.until)};
    const found = served && block.merged && part.until - part.from < window.until - window.from ?
        await callBeside(row, at, forwards, part) :
        (forwards ? block.begin > at : block.end <= at) && block;
    if (found) return found;
  }
  return undefined;
}
