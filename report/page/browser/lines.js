// Plots of a few lines through the same few values of x.

// Each line has a name and a value for each of `across.values`. Each axis has a `scale` without a range, and
// `words` for its values. `tipOf(name, x, y)` tells of a point.
function drawLines(parent, lines, {across, up, height, tipOf}) {
  const margin = {top: 10, right: 20, bottom: 36, left: 52};
  const frame = parent.append('div').attr('class', 'plot');
  const width = frame.node().clientWidth - margin.left - margin.right;
  const [x, y] = [across.scale.range([8, width]), up.scale.range([height, 0])];
  const plot = frame.append('svg')
                   .attr('width', margin.left + width + margin.right)
                   .attr('height', margin.top + height + margin.bottom)
                   .append('g')
                   .attr('transform', `translate(${margin.left}, ${margin.top})`);
  plot.append('g')
      .attr('transform', `translate(0, ${height})`)
      .call(d3.axisBottom(x).tickValues([...new Set(across.values)]).tickFormat(across.words));
  plot.append('g').call(d3.axisLeft(y).ticks(height / 40).tickFormat(up.words));
  plot.append('text')
      .attr('x', width / 2)
      .attr('y', height + 32)
      .attr('text-anchor', 'middle')
      .text(across.title);
  const colorOf = (line, index) => line.name === 'ideal' ? 'var(--faint)' : d3.schemeTableau10[index];
  const groups = plot.selectAll('.line').data(lines).join('g').attr('class', 'line').style('color', colorOf);
  groups.append('path')
      .attr('d', line => d3.line().x((_, index) => x(across.values[index])).y(y)(line.values))
      .attr('stroke-dasharray', line => line.name === 'ideal' ? 4 : null);
  groups.selectAll('circle')
      .data(line => line.values.map((value, index) => ({name: line.name, at: across.values[index], value})))
      .join('circle')
      .attr('r', 3.5)
      .attr('cx', point => x(point.at))
      .attr('cy', point => y(point.value))
      .append('title')
      .text(point => tipOf(point.name, point.at, point.value));
  return lines.map((line, index) => [line.name, colorOf(line, index)]);
}
