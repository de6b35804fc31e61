// Draws the page from the data that page.c embeds.

// The measures that usually tell points apart come first, where a narrow screen shows them.
const LEADING_MEASURES = ["exact_match", "perplexity", "diversity", "rep_2", "rep_3", "rep_4"];

function orderMeasures(measures, job) {
  const rank = ({ name }) =>
    LEADING_MEASURES.includes(name) ? LEADING_MEASURES.indexOf(name) : LEADING_MEASURES.length;
  return measures
    .filter(({ name }) => name !== "failures" || job.failed > 0)
    .sort((a, b) => rank(a) - rank(b));
}

function showReport({ report: { job, references, points }, measures, examples }) {
  const report = {
    job,
    points,
    examples,
    measures: orderMeasures(measures, job),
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
