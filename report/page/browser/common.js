// What the parts of a page share. The user's text is only ever set as text, never as markup.
'use strict';

const report = JSON.parse(document.getElementById('data').textContent);

const countWords = d3.format(',');
const percentWords = fraction => d3.format(fraction > 0 && fraction < 0.0995 ? '.1%' : '.0%')(fraction);

// To three figures, as the report writes them.
function inUnits(value, step, units) {
  let unit = 0;
  for (; unit + 1 < units.length && value >= step - 0.5; ++unit) value /= step;
  return `${value.toFixed(unit === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}
const timeWords = nanoseconds => nanoseconds ? inUnits(nanoseconds, 1000, ['ns', 'us', 'ms', 's']) : '0 s';
const bytesWords = bytes => inUnits(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
const plural = (count, noun) => `${countWords(count)} ${noun}${count === 1 ? '' : 's'}`;

// A colour of page.css, which has one set for light pages and one for dark.
const themeColor = name =>
    d3.rgb(getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());

// A name keeps its hue, which is far from those given just before it and from the warm colours of trouble.
const hues = new Map();
function hueOf(name) {
  if (!hues.has(name)) hues.set(name, 115 + hues.size * 0.618034 % 1 * 160);
  return hues.get(name);
}

// Calls `draw` whenever the window's width or its colours change.
function onRestyle(draw) {
  let width = innerWidth;
  addEventListener('resize', () => width !== innerWidth && (width = innerWidth, draw()));
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
}

// Shows lines beside a place in the window, or hides the tip if there are none.
function showTip(lines, {clientX: x, clientY: y} = {}) {
  const tip = d3.select('#tip').property('hidden', lines.length === 0);
  tip.selectAll('div').data(lines.filter(Boolean)).join('div').text(line => line);
  const {width, height} = tip.node().getBoundingClientRect();
  tip.style('left', `${Math.max(0, x + 14 + width < innerWidth ? x + 14 : x - 14 - width)}px`)
      .style('top', `${y + 18 + height < innerHeight ? y + 18 : y - 12 - height}px`);
}

// Gives the canvas a tip. `linesAt(x, y)` gives its lines, or a promise of them.
function explain(canvas, linesAt) {
  let latest;
  canvas
      .on('pointermove.tip',
          async () => {
            const event = latest = d3.event;
            if (event.pointerType === 'touch' || event.buttons !== 0) return;
            const lines = await linesAt(...d3.mouse(canvas.node()));
            if (event === latest) showTip(lines, event);
          })
      .on('pointerleave.tip wheel.tip pointerdown.tip', () => showTip(latest = []));
}

// Lays a plot's canvas inside the margins of its axes. Returns a context that draws in CSS pixels.
function layOutPlot(section, margin, width, height) {
  section.select('svg')
      .attr('width', margin.left + width + margin.right)
      .attr('height', margin.top + height + margin.bottom);
  const canvas =
      section.select('canvas')
          .attr('width', Math.round(width * devicePixelRatio))
          .attr('height', Math.round(height * devicePixelRatio))
          .attr(
              'style',
              `left: ${margin.left}px; top: ${margin.top}px; width: ${width}px; height: ${height}px`);
  const context = canvas.node().getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// Each entry is a label and a colour.
function drawLegend(legend, entries) {
  const items = legend.text('').selectAll('span').data(entries).enter().append('span');
  items.append('i').style('background', entry => entry[1]);
  items.append('span').text(entry => entry[0]);
}

// A section with nothing to show goes.
function drawList(section, sentences) {
  d3.select(section).select('ul').selectAll('li').data(sentences).join('li').text(sentence => sentence);
  if (sentences.length === 0) d3.select(section).remove();
}

// Makes the parent's many items one stop for the Tab key. The arrow keys move among them.
function shareTabStop(parent, selector) {
  const items = parent.selectAll(selector);
  const stopAt = stop => items.attr('tabindex', (_, index) => index === stop ? 0 : -1);
  stopAt(0).on('focus.stop', (_, index) => stopAt(index)).on('keydown.stop', (_, index, all) => {
    const {key, altKey, metaKey} = d3.event;
    const steps = {ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity};
    if (!(key in steps) || altKey || metaKey) return;
    d3.event.preventDefault();
    all[Math.max(0, Math.min(all.length - 1, index + steps[key]))].focus();
  });
}
