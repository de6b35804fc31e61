// Draws the page from the data that page.c embeds.

// The measures that usually tell points apart come first, where a narrow screen shows them.
function orderMeasures(measures, { job, best, references }) {
  const ofLabels = references?.labels ? ["accuracy", "macro_f1", "exact_match"] : [];
  const ofTexts = ["perplexity", "diversity", "rep_2", "rep_3", "rep_4"];
  const leading = [best?.measure, ...ofLabels, ...ofTexts];

  const rank = ({ name }) => (leading.includes(name) ? leading.indexOf(name) : leading.length);
  return measures
    .filter(({ name }) => name !== "failures" || job.failed > 0)
    .sort((a, b) => rank(a) - rank(b));
}

function showReport({ report: measured, measures, examples, sample, remarks }) {
  const { job, comparison, best, references, points } = measured;
  for (const measure of measures) {
    measure.label = measure.label.replace("@k", `@${measured.task.pass_at}`);
  }

  const report = {
    job,
    comparison,
    remarks,
    best,
    points,
    examples,
    sample,
    measures: orderMeasures(measures, measured),
    references: references?.measures ?? {},
    labels: references?.labels ?? [],
  };

  showHeader(report);
  showTable(report);
  showRows(report);
  showTradeoff(report);
  showTrends(report);
  showHeatMap(report);
  showConfusion(report);
  showOutputs(report);
  showDefinitions(report);
}
