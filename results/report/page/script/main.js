// Draws the page from the data that page.c embeds.

// The measures that usually tell points apart come first, where a narrow screen shows them.
function orderMeasures(measures, job, hasLabels) {
  const leading = hasLabels ? ["exact_match"] : [];
  leading.push("perplexity", "diversity", "rep_2", "rep_3", "rep_4");

  const rank = ({ name }) => (leading.includes(name) ? leading.indexOf(name) : leading.length);
  return measures
    .filter(({ name }) => name !== "failures" || job.failed > 0)
    .sort((a, b) => rank(a) - rank(b));
}

function showReport({ report: { job, references, points }, measures, examples }) {
  const report = {
    job,
    points,
    examples,
    measures: orderMeasures(measures, job, Boolean(references?.labels)),
    references: references?.measures ?? {},
    labels: references?.labels ?? [],
  };

  showHeader(report);
  showTable(report);
  showTradeoff(report);
  showTrends(report);
  showHeatMap(report);
  showConfusion(report);
  showOutputs(report);
  showDefinitions(report);
}
