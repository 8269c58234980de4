// Fills the page that compares runs of several sizes.

// Each line has a name and a value for each run. `y` is a scale without a range.
function drawLines(section, lines, y, words) {
  const margin = {top: 10, right: 16, bottom: 36, left: 56};
  const [width, height] = [section.node().clientWidth - 34 - margin.left - margin.right, 220];
  const ranks = report.runs.map(run => run.ranks);
  const x = d3.scaleLog(d3.extent(ranks), [8, width]);
  y.range([height, 0]);
  const svg = section.append('div').attr('class', 'plot').append('svg');
  svg.attr('width', margin.left + width + margin.right).attr('height', margin.top + height + margin.bottom);
  const plot = svg.append('g').attr('transform', `translate(${margin.left}, ${margin.top})`);
  plot.append('g')
      .attr('transform', `translate(0, ${height})`)
      .call(d3.axisBottom(x).tickValues([...new Set(ranks)]).tickFormat(countWords));
  plot.append('g').call(d3.axisLeft(y).ticks(5).tickFormat(words));
  plot.append('text').attr('x', width / 2).attr('y', height + 32).attr('text-anchor', 'middle').text('ranks');
  const colorOf = (line, index) => line.name === 'ideal' ? 'var(--faint)' : d3.schemeTableau10[index];
  const groups = plot.selectAll('.line').data(lines).join('g').attr('class', 'line').style('color', colorOf);
  groups.append('path')
      .attr('d', line => d3.line().x((_, run) => x(ranks[run])).y(y)(line.values))
      .attr('stroke-dasharray', line => line.name === 'ideal' ? 4 : null);
  groups.selectAll('circle')
      .data(line => line.values.map((value, run) => ({name: line.name, value, run})))
      .join('circle')
      .attr('r', 3.5)
      .attr('cx', point => x(ranks[point.run]))
      .attr('cy', point => y(point.value))
      .append('title')
      .text(point => `${point.name}: ${words(point.value)} on ${plural(ranks[point.run], 'rank')}`);
  drawLegend(
      section.append('div').attr('class', 'legend'),
      lines.map((line, index) => [line.name, colorOf(line, index)]));
}

function drawPlots() {
  const line = (name, valueOf) => ({name, values: report.runs.map(valueOf)});
  const parts = ['load_balance', 'serialisation', 'transfer'];
  const plots = [
    [
      'Speed-up',
      [line('speed-up', run => run.speedup), line('ideal', run => run.ranks / report.runs[0].ranks)],
      d3.format('.3~r')
    ],
    [
      'Efficiency',
      [
        line('efficiency', run => run.efficiency), line('computation', run => run.computation),
        ...parts.map(part => line(part.replace('_', ' '), run => run.efficiencies[part]))
      ],
      percentWords
    ],
    [
      'What does not scale: time of the mean rank',
      report.code.map(code => ({name: code.name, values: code.times})), timeWords
    ],
  ].filter(([, lines]) => lines.length > 0);
  // All sections come first, as each changes the others' widths.
  const sections = d3.select('#plots').text('').selectAll('section').data(plots).join('section');
  sections.append('h2').text(([title]) => title);
  sections.each(function([, lines, words]) {
    drawLines(
        d3.select(this), lines, d3.scaleLinear([0, d3.max(lines, one => d3.max(one.values))], []).nice(),
        words);
  });
}

document.title = report.headline;
d3.select('#headline').text(report.headline);
d3.select('#summary').text(report.summary);
for (const table of report.tables) drawTable(d3.select('#tables').append('section'), table);
drawList('#caveats', report.caveats);
drawPlots();
onRestyle(drawPlots);
