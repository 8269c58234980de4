// All that is known of the call, or the computing, that was picked on the timeline.

const exactTime = nanoseconds => `${(nanoseconds / 1e9).toFixed(9)} s`;
const frameWords = ({routine, place}) =>
    place && !place.startsWith(routine + '@') ? `${routine} (${place})` : place || routine;

// What a link led to, if that is no call: see page/links.cpp.
function pickedStretch({row, at, stretch}) {
  const found = report.stretches[stretch];
  return found?.row === row && found.at === at ? found : undefined;
}

function pickedSpan(view, call) {
  const {begin = view.at, end = view.at, unfinished} = pickedStretch(view) ?? call ?? {};
  return [begin, unfinished ? report.timeline.until : end];
}

const spanWords = (begin, end) => `from ${exactTime(begin)} until ${exactTime(end)}`;
const flightWords = ({begin, end}) => `${timeWords(Math.max(0, end - begin))} from send to receipt`;

function blockLines({begin, end, density, what: site, merged}) {
  const span = `${timeWords(end - begin)} from ${timeWords(begin)}`;
  if (merged)
    return [
      `mostly ${site.words}`, `${plural(merged, 'call')}, ${percentWords(density)} in MPI, over ${span}`
    ];
  return [site.words, site.frame.place && `in ${site.frame.routine}`, span].filter(Boolean);
}

function sampleWords({stack, activity}) {
  return `by the samples, ${activity.words}${stack ? ` in ${frameWords(stack.frame)}` : ''}`;
}

function operationWords({kind, part, state, verb, object, peer, tag, place, bytes, bytesReceived, message}) {
  const whom = peer >= 0 ? `rank ${peer}` : peer === -1 ? 'any rank' : 'another job';
  const envelope = `${whom}, ${tag >= 0 ? `tag ${tag}` : 'any tag'}`;
  const both = `${plural(bytes, 'byte')} out and ${countWords(bytesReceived)} in`;
  const arrived = state === 'completed' ? `, ${plural(bytes, 'byte')}` :
      message ? ` (it got ${plural(message.bytes, 'byte')} from ${rowName(message.from)})` :
                '';
  const words = {
    send: `send to ${envelope}, ${plural(bytes, 'byte')}, on ${object}`,
    receive: `receive from ${envelope}${arrived}, on ${object}`,
    probe: `probe for ${envelope}, on ${object}`,
    collective: `${verb}${peer >= 0 ? ` with root ${peer}` : ''}, ${both}, on ${object}`,
    transfer: `${verb} at ${whom}, ${both}, on ${object}`,
    file: `${verb}${bytes > 0 ? ` of ${plural(bytes, 'byte')}` : ''}${
        place >= 0 && bytes > 0 ? ` at offset ${place}` : ''}: ${object}`,
    counter: `${object}: ${countWords(bytes)} in this call`,
  }[kind];
  const ending = ['cancelled', 'freed'].includes(state) ? `; it was ${state}` : '';
  const flight = message ? `; the message took ${flightWords(message)}` : '';
  return `${{whole: '', start: 'starts ', end: 'ends '}[part]}${words}${ending}${flight}`;
}

function waitWords({kind, time, span, cause, site}, call) {
  const polls = span > call.end - call.begin ? ', with the other polls of its loop,' : '';
  return `waited ${timeWords(time)}${polls} for ${rowName(cause)} to reach ${site.words} (${kind})`;
}

function drawSource(parent, frame) {
  if (!frame?.source) return;
  const [first, line, changed, lines] = frame.source;
  const listing = parent.append('div').attr('class', 'source');
  listing.append('p')
      .attr('class', 'hint')
      .text(frame.place + (changed ? ', which has changed since the run' : ''));
  listing.append('pre')
      .attr('tabindex', 0)
      .selectAll('div')
      .data(lines)
      .join('div')
      .classed('here', (_, index) => first + index === line)
      .text((text, index) => `${String(first + index).padStart(5)}  ${text}`);
}

// Innermost first. Each frame that has its source shows that when it is chosen.
function drawStack(parent, frames, chosen) {
  const items = parent.append('p').attr('class', 'stack').selectAll('span').data(frames).join('span');
  const source = parent.append('div');
  items.filter(frame => !frame.source).text(frameWords);
  items.filter(frame => frame.source)
      .append('button')
      .text(frameWords)
      .on('click', frame => drawSource(source.text(''), frame));
  drawSource(source, chosen);
}

function drawCall(facts, code, call, view) {
  // Leads to another thread's call, and widens the view as far as that needs.
  const leadTo = (item, words, row, at) => {
    if (!rowsById.has(row)) return;
    const margin = Math.round((view.until - view.from) / 10);
    const shown = rowsInView(view).some(({id}) => id === row);
    address.link(
        item.append('a').text(words), () => ({
                                        row,
                                        at,
                                        from: Math.min(view.from, at - margin),
                                        until: Math.max(view.until, at + margin),
                                        ranks: shown ? view.ranks : `${view.ranks},${rowsById.get(row).rank}`
                                      }));
  };
  const stuck = call.unfinished && stuckAt(call.row, call.begin);
  facts.append('h3').text(`${call.site.words}, on ${rowName(call.row)}`);
  const list = facts.append('ul');
  list.append('li').text(
      call.unfinished ? `from ${exactTime(call.begin)} and has not returned` :
                        `${spanWords(call.begin, call.end)}: ${countWords(call.end - call.begin)} ns`);
  if (call.folded)
    list.append('li').text(
        `${plural(call.folded, 'unsuccessful poll')}, shown as one call as long as they are together`);
  if (stuck) list.append('li').text(standingWords(stuck));
  for (const wait of call.waits)
    leadTo(list.append('li').text(waitWords(wait, call)), 'show that', wait.cause, wait.came);
  for (const operation of call.operations) {
    const item = list.append('li').text(operationWords(operation));
    const {message, kind} = operation;
    if (kind === 'send' && message) leadTo(item, 'show its receive', message.to, message.end - 1);
    if (kind === 'receive' && message) leadTo(item, 'show its send', message.from, message.begin);
  }
  if (call.operationsLeftOut > 0)
    list.append('li').text(`and ${plural(call.operationsLeftOut, 'more operation')}`);
  drawStack(code, call.frames, call.site.frame);
}

// Empties a panel, and returns its two columns.
function openPanel(selector, close) {
  const panel = d3.select(selector).text('').property('hidden', false);
  const columns = [panel.append('div'), panel.append('div')];
  panel.append('button').attr('class', 'close').attr('aria-label', 'close').text('\u00d7').on('click', close);
  return columns;
}

function drawLinesOfPlace([facts, code], [heading, ...lines], sample) {
  facts.append('h3').text(heading);
  facts.append('ul').selectAll('li').data(lines.filter(Boolean)).join('li').text(line => line);
  const frames = [];
  for (let stack = sample?.stack; stack; stack = stack.caller) frames.push(stack.frame);
  drawStack(code, frames, frames.find(frame => frame.source));
}

function drawStretch(columns, {row, begin, end, words, sample: key, ofRoutine, ofOtherThread}, place) {
  const span = `${spanWords(begin, end)}: ${timeWords(end - begin)}`;
  if (words) {
    const middle = place.sample && `in its middle, ${sampleWords(place.sample)}`;
    const lines = [`${words}, on ${rowName(row)}`, span, middle, place.where];
    return drawLinesOfPlace(columns, lines, place.sample);
  }
  const sample = glossary.sample(key);
  const subject = ofRoutine ? sample.stack.frame.routine : sample.activity.words;
  drawLinesOfPlace(
      columns,
      [
        `${subject}, on ${ofOtherThread ? 'another thread of ' : ''}${rowName(row)}`,
        `about ${span}, perhaps with short breaks`, sampleWords(sample), place.where
      ],
      sample);
}

// `place` is what the picture tells of the instant that was picked.
function drawInspector(view, call, place) {
  const stretch = pickedStretch(view);
  if (!stretch && !call && place.lines.length === 0)
    return d3.select('#inspector').text('').property('hidden', true);
  const columns = openPanel('#inspector', () => {
    address.go({row: -1, at: -1});
    document.querySelector('#timeline canvas').focus({preventScroll: true});
  });
  if (stretch) return drawStretch(columns, stretch, place);
  if (call) return drawCall(...columns, call, view);
  drawLinesOfPlace(columns, place.lines, place.sample);
  const remedy = served ? 'Zoom in to pick a single call.' :
                          'This page has no room for more of it; mpitap view has every call.';
  if (place.inCall) columns[0].append('p').attr('class', 'hint').text(remedy);
}
