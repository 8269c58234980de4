// Fills the page that compares runs of several sizes.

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
    const ranks = report.runs.map(run => run.ranks);
    const entries = drawLines(d3.select(this), lines, {
      across: {values: ranks, scale: d3.scaleLog(d3.extent(ranks), []), words: countWords, title: 'ranks'},
      up: {scale: d3.scaleLinear([0, d3.max(lines, one => d3.max(one.values))], []).nice(), words},
      height: 220,
      tipOf: (name, count, value) => `${name}: ${words(value)} on ${plural(count, 'rank')}`
    });
    drawLegend(d3.select(this).append('div').attr('class', 'legend'), entries);
  });
}

document.title = report.headline;
d3.select('#headline').text(report.headline);
d3.select('#summary p').text(report.summary);
for (const table of report.tables) drawTable(d3.select('#tables').append('section'), table);
drawList('#caveats', report.caveats);
drawPlots();
onRestyle(drawPlots);
