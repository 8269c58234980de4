// Fills the report's page.

function drawCauses() {
  d3.select('#causes').insert('p', 'ol').text(report.summary);
  const items =
      d3.select('#causes ol').selectAll('li').data(report.causes).join('li').text(cause => cause.text);
  address.link(
      items.filter(cause => cause.link).append('a').text('show the worst instance'),
      cause => address.viewOf(cause.link));
}

function drawSplit() {
  const colors = {
    computing: 'var(--work)',
    waiting: 'var(--waiting)',
    transfer: 'var(--message)',
    unknown: 'var(--paused)'
  };
  const parts = Object.entries(report.split).filter(([, time]) => time > 0);
  d3.select('#split')
      .selectAll('div')
      .data(parts)
      .join('div')
      .style('flex', ([, time]) => time / report.elapsed)
      .style('background', ([name]) => colors[name]);
  drawLegend(
      d3.select('#split-legend'),
      parts.map(
          ([name,
            time]) => [`${name} ${timeWords(time)} (${percentWords(time / report.elapsed)})`, colors[name]]));
}

// Each efficiency is the product of those indented under it. Under 80% is commonly taken as poor.
function drawEfficiency() {
  const depths = [0, 1, 1, 2, 2, 0, 1];
  const hybrid = report.hybridEfficiency;
  const withThreads =
      hybrid ? {'hybrid parallel': hybrid.parallel, 'of it, threads': hybrid.threads.parallel} : {};
  const grid = d3.select('#efficiency');
  Object.entries({...report.efficiency, ...withThreads}).forEach(([name, value], index) => {
    grid.append('span').style('padding-left', `${depths[index]}em`).text(name);
    grid.append('meter')
        .attr('aria-label', name)
        .attr('low', 0.6)
        .attr('high', 0.8)
        .attr('optimum', 1)
        .attr('value', value);
    grid.append('b').text(percentWords(value));
  });
}

document.title = report.headline;
d3.select('#headline').text(report.headline);
drawStandstill();
drawList('#errors', report.errors);
drawCauses();
drawList('#steps', report.steps);
drawList('#findings', report.findings);
drawList('#caveats', report.caveats);
drawSplit();
if (report.hasEfficiencies)
  drawEfficiency();
else
  d3.selectAll('#efficiency, #efficiency-heading').remove();
for (const table of report.tables)
  drawTable(d3.select(table.title.startsWith('Messages') ? '#traffic' : '#tables').append('section'), table);

if (report.matrix.cells.length > 0)
  new Matrix(report.matrix);
else
  d3.select('#matrix').remove();

if (allRows.length > 0 && report.timeline.until > report.timeline.from) {
  new Timeline();
  setUpFlames();
  d3.select('#routines').property('hidden', report.timeline.period === 0);
  address.tell();
  if (location.hash.length > 1) document.getElementById('timeline').scrollIntoView();
} else {
  d3.selectAll('#timeline, #routines').remove();
}
