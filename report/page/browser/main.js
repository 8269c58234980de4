// Fills the report's page.

function drawCauses() {
  if (report.causes.length === 0) return d3.select('#causes').remove();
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

// A heading's first words name its section.
function drawContents() {
  const headings = d3.selectAll('nav ~ section, nav ~ * section').select('h2').attr('tabindex', -1).nodes();
  d3.select('nav')
      .selectAll('button')
      .data(headings)
      .join('button')
      .text(heading => heading.textContent.match(/^.*?(?=[,:]| \(| to the |$)/)[0])
      .on('click', heading => {
        heading.closest('section').scrollIntoView();
        heading.focus({preventScroll: true});
      });
}

document.title = report.headline;
d3.select('#headline').text(report.headline);
drawStandstill();
drawList('#errors', report.errors);
d3.select('#summary p').text(report.summary);
drawList('#what-if', report.whatIf);
drawCauses();
drawList('#launch', report.launch);
drawTree();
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
  new Timeline(report.timeline.period > 0 ? new Flames() : undefined);
  if (report.timeline.period === 0) d3.select('#routines').remove();
} else {
  d3.selectAll('#timeline, #routines').remove();
}
drawGains();
onRestyle(drawGains);
drawContents();
address.tell();
if (location.hash.length > 1) document.getElementById('timeline')?.scrollIntoView();
