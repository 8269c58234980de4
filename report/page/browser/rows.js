// The timeline's rows, one for each thread: which are in view, and in which order.

const allRows = report.timeline.rows.map(([id, rank, thread, computing, waiting, onPath]) => ({
                                           id,
                                           rank,
                                           thread,
                                           computing,
                                           waiting,
                                           onPath,
                                           name: `rank ${rank}${thread === 0 ? '' : `.${thread}`}`
                                         }));
const rowsById = new Map(allRows.map(row => [row.id, row]));
const rowName = id => rowsById.get(id)?.name ?? `rank ${report.timeline.ranksOfRows[id]}`;

// "0-3,7"
function rankList(ranks) {
  const runs = [];
  for (const rank of [...new Set(ranks)].sort(d3.ascending))
    runs.at(-1)?.[1] === rank - 1 ? runs.at(-1)[1] = rank : runs.push([rank, rank]);
  return runs.map(([first, last]) => first === last ? first : `${first}-${last}`).join(',');
}

// Nothing if the text is no list of ranks, or names none of the page's.
function rowsOfRanks(text) {
  if (/^\s*(all)?\s*$/i.test(text)) return allRows;
  const runs = text.trim()
                   .replace(/\s*-\s*/g, '-')
                   .split(/[\s,]+/)
                   .filter(Boolean)
                   .map(item => item.match(/^(\d+)(?:-(\d+))?$/));
  if (runs.includes(null)) return undefined;
  const rows =
      allRows.filter(({rank}) => runs.some(([, first, last = first]) => first <= rank && rank <= last));
  return rows.length > 0 ? rows : undefined;
}

function rowsInView({ranks, sort}) {
  const rows = [...rowsOfRanks(ranks) ?? allRows];
  const key = new Map([['computing', 'computing'], ['waiting', 'waiting'], ['path', 'onPath']]).get(sort);
  return key ? rows.sort((one, other) => other[key] - one[key]) : rows;
}
