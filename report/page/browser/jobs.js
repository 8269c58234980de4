// Fills the page that lists many jobs.

document.title = report.headline;
d3.select('#headline').text(report.headline);
for (const table of report.tables) drawTable(d3.select('#tables').append('section'), table);
d3.select('#passed-over').text(report.passedOver);
