// The two shaded tables: one measure over two settings, and references against outputs.

const OTHER_OUTPUTS = "(other)";

function shadedCell(share, attributes, ...children) {
  const classes = ["shaded", attributes.class ?? ""].join(" ");
  const style = `--share: ${100 * share}%`;
  return html("td", { ...attributes, class: classes, style }, ...children);
}

// `cell` makes the cell at a row's and a column's position.
function matrix(rowTitle, rows, columnTitle, columns, cell) {
  const heading = (scope, text) => html("th", { scope }, html("span", {}, text));
  const head = [
    html("tr", {}, html("th"), html("th", { colspan: columns.length }, columnTitle)),
    html("tr", {}, heading("col", rowTitle), columns.map((column) => heading("col", column))),
  ];
  const body = rows.map((row, i) =>
    html("tr", {}, heading("row", row), columns.map((_, j) => cell(i, j))),
  );
  const parts = [html("thead", {}, head), html("tbody", {}, body)];
  return html("div", { class: "scroll" }, html("table", { class: "matrix" }, parts));
}

// Each pair of settings that some points cross, with the slices in which all else is equal.
function settingPairs(points) {
  const names = sweptSettings(points).map((setting) => setting.name);
  return names
    .flatMap((down, i) => names.slice(i + 1).map((across) => [down, across]))
    .map((pair) => {
      const crossing = points.filter((point) => pair.every((name) => name in point.swept));
      const isGrid = ({ members }) => pair.every((name) => settingLevels(members, name).length > 1);
      return { names: pair, slices: groupByTheRest(crossing, pair).filter(isGrid) };
    })
    .filter((pair) => pair.slices.length > 0);
}

function heatMap({ names, slices }, slice, measure) {
  const [down, across] = names;
  const [rows, columns] = names.map((name) => settingLevels(slice.members, name));

  // All slices share one scale, so that a shade means the same in each.
  const everywhere = slices.flatMap(({ members }) => members);
  const estimates = everywhere.map((point) => point.measures[measure.name]);
  const values = estimates.filter(hasValue).map((estimate) => estimate.value);
  const scale = makeScale(values, 0, 1, measure);
  const isFlat = new Set(values).size < 2;

  const table = matrix(down, rows, across, columns, (i, j) => {
    const point = slice.members.find(
      (each) => levelOf(each, down) === rows[i] && levelOf(each, across) === columns[j],
    );
    const estimate = point?.measures[measure.name];
    const parts = estimateParts(measure, estimate);
    return hasValue(estimate)
      ? shadedCell(isFlat ? 0 : scale.place(estimate.value), { title: point.name }, parts)
      : html("td", {}, parts);
  });
  if (isFlat) {
    return [table];
  }

  const [least, most] = [Math.min, Math.max].map((end) => formatNumber(measure, end(...values)));
  const title = axisTitle(measureTitle(measure), scale);
  const ramp = html("span", { class: "ramp" });
  return [table, html("p", { class: "note" }, `${title}:\u2003${least}`, ramp, most)];
}

function showHeatMap({ points, measures }) {
  const pairs = settingPairs(points);
  if (pairs.length === 0 || measures.length === 0) {
    return;
  }
  const { controls, view } = openSection("heat");
  const state = { pair: pairs[0], slice: pairs[0].slices[0], measure: measures[0] };
  const slicing = html("div");

  function update(changes) {
    Object.assign(state, changes);
    replace(view, heatMap(state.pair, state.slice, state.measure));
  }

  function choosePair(pair) {
    const [slice] = pair.slices;
    const chooseSlice = (chosen) => update({ slice: chosen });
    const choice = menu("At", pair.slices, slice, ({ name }) => name, chooseSlice);
    replace(slicing, choice ?? (slice.name === "" ? null : html("label", {}, `At ${slice.name}`)));
    update({ pair, slice });
  }

  const chooseMeasure = (measure) => update({ measure });
  replace(
    controls,
    menu("Measure", measures, state.measure, ({ label }) => label, chooseMeasure),
    menu("Settings", pairs, state.pair, ({ names }) => names.join(" × "), choosePair),
    slicing,
  );
  choosePair(state.pair);
}

function confusionCard(point, labels, match) {
  const hasOthers = point.confusion.some((row) => row[labels.length] > 0);
  const columns = hasOthers ? [...labels, OTHER_OUTPUTS] : labels;
  const table = matrix("reference", labels, "output", columns, (i, j) => {
    const row = point.confusion[i];
    const total = row.reduce((sum, count) => sum + count, 0);
    const attributes = { class: i === j ? "agreed" : null };
    return shadedCell(total === 0 ? 0 : row[j] / total, attributes, formatCount(row[j]));
  });

  const estimate = point.measures[match.name];
  return html(
    "div",
    { class: "card padded" },
    html("h3", {}, breakable(point.name)),
    hasValue(estimate) ? html("p", { class: "note" }, describeEstimate(match, estimate)) : null,
    table,
  );
}

function showConfusion({ points, labels, measures }) {
  const match = measures.find((measure) => measure.name === "exact_match");
  if (labels.length === 0 || match === undefined) {
    return;
  }
  const { controls, view } = openSection("confusion");
  const cards = pointCards(controls, points, (point) => confusionCard(point, labels, match));

  // Wider tables get wider cards, and so fewer to a row.
  const WIDEST_HEADING = 140;
  const headings = [...labels, OTHER_OUTPUTS];
  const widths = headings.map((heading) => Math.min(textWidth(heading), WIDEST_HEADING));
  const width = widths.reduce((sum, each) => sum + each * 1.1 + 20, Math.max(...widths) + 70);
  cards.node.style.setProperty("--card-width", `max(21rem, ${width}px)`);
  replace(view, cards.node);
}
