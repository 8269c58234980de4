// The matrix of traffic: a row for each sender and a column for each receiver.

class Matrix {
  constructor({ranks, ranksPerCell, cells}) {
    Object.assign(this, {ranks, ranksPerCell, side: Math.ceil(ranks / ranksPerCell)});
    this.cells = new Map(cells.map(
        ([from, to, messages, bytes, link]) => [from * this.side + to, {from, to, messages, bytes, link}]));
    this.section = d3.select('#matrix');
    const canvas = this.section.select('canvas');
    const placeAt = (x, y) => [y, x].map(pixels => this.inside(Math.floor(pixels / this.cellSize)));
    explain(canvas, (x, y) => this.linesOf(placeAt(x, y)));
    canvas.on('click', () => this.follow(placeAt(...d3.mouse(canvas.node()))));
    canvas.on('keydown', () => this.press(d3.event)).on('blur', () => showTip([]));
    this.section.select('select').on('change', () => address.go({measure: d3.event.target.value}));
    address.listeners.push(view => this.show(view.measure === 'messages' ? 'messages' : 'bytes'));
    onRestyle(() => this.draw());
  }

  show(measure) {
    this.section.select('select').property('value', measure);
    if (measure === this.measure) return;
    this.measure = measure;
    this.draw();
  }

  inside(index) { return Math.max(0, Math.min(this.side - 1, index)); }
  cellAt([from, to]) { return this.cells.get(from * this.side + to); }

  follow(place) {
    const link = this.cellAt(place)?.link;
    if (link) address.follow(address.viewOf(link), this.section.select('canvas').node());
  }

  press(event) {
    const step = new Map([
                   ['ArrowUp', [-1, 0]], ['ArrowDown', [1, 0]], ['ArrowLeft', [0, -1]], ['ArrowRight', [0, 1]]
                 ]).get(event.key);
    if (event.key === 'Enter' && this.cursor) this.follow(this.cursor);
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.cursor = (this.cursor ?? [0, 0]).map((index, axis) => this.inside(index + step[axis]));
    this.draw();
    const {left, top} = event.target.getBoundingClientRect();
    const [y, x] = this.cursor.map(index => (index + 0.5) * this.cellSize);
    showTip(this.linesOf(this.cursor), {clientX: left + x, clientY: top + y});
  }

  linesOf(place) {
    const [from, to] = place.map(index => {
      const [first, last] =
          [index * this.ranksPerCell, Math.min(this.ranks, (index + 1) * this.ranksPerCell) - 1];
      return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
    });
    const cell = this.cellAt(place);
    return [
      `${from} to ${to}`,
      cell ? `${plural(cell.messages, 'message')}, ${bytesWords(cell.bytes)}` : 'no messages',
      cell && !cell.link && 'none was received on this timeline'
    ];
  }

  draw() {
    const {side, section, measure} = this;
    const margin = {top: 38, right: 90, bottom: 8, left: 56};
    const room = Math.min(512, document.querySelector('main').clientWidth - 64 - margin.left - margin.right);
    const cellSize = this.cellSize = Math.max(1, Math.min(56, Math.floor(room / side)));
    const size = cellSize * side;
    const context = layOutPlot(section, margin, size, size);
    const svg = section.select('svg').text('');
    const at = (x, y) =>
        svg.append('g').attr('transform', `translate(${margin.left + x}, ${margin.top + y})`);

    const place = d3.scaleLinear([-0.5, side * this.ranksPerCell - 0.5], [0, size]);
    const ticks = place.ticks(Math.min(side, size / 60 + 3))
                      .filter(rank => Number.isInteger(rank) && rank < this.ranks);
    at(0, 0).call(d3.axisTop(place).tickValues(ticks).tickFormat(String).tickSizeOuter(0));
    at(0, 0).call(d3.axisLeft(place).tickValues(ticks).tickFormat(String).tickSizeOuter(0));
    at(size / 2, -26).append('text').attr('text-anchor', 'middle').text('to rank');
    at(-44, size / 2)
        .append('text')
        .attr('text-anchor', 'middle')
        .attr('transform', 'rotate(-90)')
        .text('from rank');

    // Even the least traffic stands out from none.
    const ramp = d3.interpolateRgb(themeColor('stripe'), themeColor('accent'));
    const shade = part => ramp(0.2 + 0.8 * part);
    const most = Math.max(1, d3.max([...this.cells.values()], cell => cell[measure]));
    at(size + 12, 0)
        .selectAll('rect')
        .data(d3.range(size))
        .join('rect')
        .attr('y', y => y)
        .attr('width', 12)
        .attr('height', 1)
        .attr('fill', y => shade(1 - y / size));
    at(size + 24, 0)
        .call(d3.axisRight(d3.scaleLinear([most, 0], [0, size]))
                  .tickValues([0, Math.round(most / 2), most])
                  .tickFormat(measure === 'bytes' ? bytesWords : countWords));

    context.fillStyle = ramp(0);
    context.fillRect(0, 0, size, size);
    const inner = cellSize - (cellSize > 8 ? 1 : 0);
    for (const cell of this.cells.values()) {
      context.fillStyle = shade(cell[measure] / most);
      context.fillRect(cell.to * cellSize, cell.from * cellSize, inner, inner);
    }
    if (this.cursor)
      Object.assign(context, {strokeStyle: themeColor('lit'), lineWidth: 2})
          .strokeRect(this.cursor[1] * cellSize, this.cursor[0] * cellSize, inner, inner);
  }
}
