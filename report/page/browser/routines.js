// What the report says of the whole run's routines: their tree, and the gain of making each faster.

function drawTree() {
  if (report.tree.length === 0) return d3.select('#tree').remove();
  const items = d3.select('#tree ul').selectAll('li').data(report.tree).join('li');
  items.append('b').text(branch => branch.shareWords);
  items.append('i').style('width', branch => `${100 * branch.share}%`);
  items.append('span').style('padding-left', branch => `${branch.depth}em`).text(branch => branch.name);
}

// A routine's `gains` are shares of the run, one for each share of its own time in `cuts`.
function drawGains() {
  if (report.gains.length === 0) return d3.select('#gains').remove();
  const figures = d3.select('#gains > div').text('').selectAll('figure').data(report.gains).join('figure');
  figures.append('h3').text(routine => routine.name);
  figures.append('p').attr('class', 'hint').text(({cuts, gains}) => {
    const [half, all] = [0.5, 1].map(cut => percentWords(gains[cuts.indexOf(cut)]));
    return `${half} if it were twice as fast, and at most ${all}`;
  });
  // One scale for all, so that the steepest line is the routine to work on.
  const most = Math.max(0.05, d3.max(report.gains, routine => d3.max(routine.gains)));
  const words = d3.format('.0%');
  figures.each(function({name, cuts, gains}) {
    drawLines(d3.select(this), [{name, values: gains}], {
      across: {values: cuts, scale: d3.scaleLinear(), words, title: 'less time in it and its callees'},
      up: {scale: d3.scaleLinear([0, most], []).nice(), words},
      height: 100,
      tipOf: (_, cut, gain) => `${name}: ${words(cut)} less time makes the run ${percentWords(gain)} shorter`
    });
  });
}
