// Sortable tables. A cell is its text, followed by its number if it has one.

// `order` is the column by which the rows come sorted and whether it descends, if there is such a column.
function drawTable(section, {title, columns, rows, leftOut, order, remark, links = []}) {
  const isNumber = column => rows[0]?.[column].length > 1;
  section.append('h2').text(title);
  const scroller = section.append('div').attr('class', 'scroll');
  const table = scroller.append('table').attr('aria-label', title);
  const head = table.append('thead').append('tr');
  const headers =
      head.selectAll('th').data(columns).join('th').classed('number', (_, column) => isNumber(column));
  const body = table.append('tbody');
  const lines = body.selectAll('tr').data(rows.map((cells, row) => ({cells, link: links[row]}))).join('tr');
  lines.selectAll('td')
      .data(line => line.cells)
      .join('td')
      .text(cell => cell[0])
      .attr('data-column', (cell, column) => cell[0] === '' ? null : columns[column])
      .classed('number', cell => cell.length > 1)
      .classed('short', cell => cell[0].length < 24);
  if (links.some(Boolean)) {
    head.append('th').attr('class', 'leads');
    const anchors = lines.append('td').attr('class', 'leads').filter(line => line.link).append('a');
    anchors.text('show').attr('title', 'the worst instance, on the timeline');
    address.link(anchors, line => address.viewOf(line.link));
    lines.filter(line => line.link).classed('linked', true).on('click', (_, index, all) => {
      if (getSelection().isCollapsed) all[index].querySelector('a').click();
    });
  } else {
    scroller.attr('tabindex', 0);
  }
  const hint = section.append('p').attr('class', 'hint').text(remark);
  if (leftOut > 0)
    section.append('p').attr('class', 'hint').text(`and ${countWords(leftOut)} more, which --json lists`);

  const mark = (sorted, descending) => headers.attr(
      'aria-sort', (_, column) => column !== sorted ? null : descending ? 'descending' : 'ascending');
  if (order) mark(...order);
  headers.append('button').text(name => name);
  shareTabStop(head, 'button');
  shareTabStop(body, 'a');

  const collator = new Intl.Collator('en', {numeric: true});
  headers.on('click', (_, column, all) => {
    const before = all[column].getAttribute('aria-sort');
    const descending = before === null ? isNumber(column) : before === 'ascending';
    const compare = isNumber(column) ? (one, other) => one[1] - other[1] :
                                       (one, other) => collator.compare(one[0], other[0]);
    lines.sort((one, other) => compare(one.cells[column], other.cells[column]) * (descending ? -1 : 1));
    mark(column, descending);
    hint.text('');
    shareTabStop(body, 'a');
    scroller.property('scrollTop', 0);
  });
}
