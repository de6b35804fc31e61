// Each measure against one swept setting, or against the points themselves, as small charts.
//
// A dimension has `levels` (its values, as text), `level(point)`, and `series`: the groups of
// points that differ in nothing else. A numeric one also has `number(point)`.

function settingDimension({ name, points }) {
  const isNumeric = points.every((point) => Number.isFinite(point.swept[name]));
  return {
    name,
    points,
    levels: settingLevels(points, name),
    level: (point) => levelOf(point, name),
    number: isNumeric ? (point) => point.swept[name] : null,
    series: groupByTheRest(points, [name]),
  };
}

// The likeliest to be wanted comes first: the settings that most points sweep.
function trendDimensions(points) {
  const byPoint = {
    name: "point",
    points,
    levels: points.map((point) => point.name),
    level: (point) => point.name,
    number: null,
    series: [{ name: "", members: points }],
  };
  const settings = sweptSettings(points).map(settingDimension);
  const isWide = (setting) => setting.points.length > points.length / 2;
  return [...settings.filter(isWide), byPoint, ...settings.filter((setting) => !isWide(setting))];
}

// One group for each series. `draw` gets its {point, estimate, description}s and its index.
function drawSeries({ series }, measure, draw) {
  return series.map(({ members }, index) => {
    const marks = members
      .map((point) => ({ point, estimate: point.measures[measure.name] }))
      .filter(({ estimate }) => hasValue(estimate))
      .map((mark) => ({
        ...mark,
        description: `${mark.point.name}\n${describeEstimate(measure, mark.estimate)}`,
      }));
    const attributes = { "data-series": index, style: seriesStyle(index, series.length) };
    return svg("g", attributes, draw(marks, index));
  });
}

// The swept values themselves, leaving out those that would touch the one before.
function spacedTicks(values, x) {
  const PIXELS_PER_DIGIT = 7;
  const halfWidth = (value) => (formatTick(value).length * PIXELS_PER_DIGIT) / 2 + 3;
  let edge = -Infinity;
  return values.filter((value) => {
    const isClear = x.place(value) - halfWidth(value) >= edge;
    edge = isClear ? x.place(value) + halfWidth(value) : edge;
    return isClear;
  });
}

function lineChart(dimension, measure, estimates, width) {
  const height = 200;
  const values = dimension.levels.map(Number);
  const isBunchedLow = values[Math.floor((values.length - 1) / 2)] < values.at(-1) / 4;
  const x = makeScale(values, 40, width - 4, { mayBeLog: isBunchedLow });
  const y = measureScale(measure, estimates, height - 36, 8);
  const count = dimension.series.length;
  const isCrowded = dimension.points.length > CROWDED_POINTS;

  const series = drawSeries(dimension, measure, (marks, index) => {
    // Series stand slightly apart, so that their intervals can be told from each other.
    const shift = (index - (count - 1) / 2) * Math.min(3, 10 / count);
    const placed = marks
      .map((mark) => ({ ...mark, left: x.place(dimension.number(mark.point)) + shift }))
      .sort((a, b) => a.left - b.left);
    const path = placed.map(({ left, estimate }) => `${left},${y.place(estimate.value)}`);
    return [
      ...placed.map(({ left, estimate }) => verticalWhisker(y, estimate, left)),
      svg("polyline", { class: "trend", points: path.join(" ") }),
      ...placed.map(({ left, estimate, description }) =>
        dot(left, y.place(estimate.value), isCrowded ? 2.25 : 3.75, description),
      ),
    ];
  });

  const title = axisTitle(dimension.name, x);
  const parts = [
    ...leftAxis(y, x.start, x.end, measureTicks(measure)),
    ...bottomAxis(x, y.start, y.start + 4, formatTick, spacedTicks(values, x)),
    svg("text", { x: (x.start + x.end) / 2, y: height - 1, "text-anchor": "middle" }, title),
    ...series,
  ];
  return { height, parts, scale: y };
}

// Levels that have no order go down the side, where their names have room.
function rowChart(dimension, measure, estimates, width, names) {
  const count = dimension.series.length;
  const rowHeight = Math.min(12 + 8 * count, 90);
  const bottom = rowHeight * names.length + 6;
  const middle = (row) => 6 + rowHeight * (row + 0.5);
  const left = Math.max(...names.map((name) => name.width)) + 10;
  const x = measureScale(measure, estimates, left, width - 8);

  const series = drawSeries(dimension, measure, (marks, index) =>
    marks.flatMap(({ point, estimate, description }) => {
      const shift = ((index - (count - 1) / 2) * (rowHeight - 12)) / count;
      const y = middle(dimension.levels.indexOf(dimension.level(point))) + shift;
      const mark = dot(x.place(estimate.value), y, 3.75, description);
      return [horizontalWhisker(x, estimate, y), mark];
    }),
  );

  const parts = [
    ...bottomAxis(x, 6, bottom, measureTicks(measure)),
    ...names.map(({ text }, row) =>
      svg("text", { x: left - 10, y: middle(row) + 4, "text-anchor": "end" }, text),
    ),
    ...series,
  ];
  return { height: bottom + 18, parts, scale: x };
}

function rowNames(levels, width) {
  return levels
    .map((level) => fitText(level, width))
    .map((text) => ({ text, width: textWidth(text) }));
}

function drawTrends(view, dimension, measures) {
  const estimatesOf = (measure) =>
    dimension.points.map((point) => point.measures[measure.name]).filter(hasValue);
  const variety = (measure) => new Set(estimatesOf(measure).map(({ value }) => value)).size;
  const varying = measures.filter((measure) => variety(measure) > 1);
  const flat = measures.filter((measure) => variety(measure) === 1).map(({ label }) => label);

  const figures = varying.map(() => html("figure"));
  const cards = figures.map((figure) => html("div", { class: "card padded" }, figure));
  replace(
    view,
    legend(dimension.series.map((series) => series.name), view),
    html("div", { class: "cards" }, cards),
    flat.length > 0 ? html("p", { class: "note" }, `These do not vary: ${flat.join(", ")}.`) : null,
  );

  const width = figures[0]?.clientWidth ?? 0;
  const names = dimension.number === null ? rowNames(dimension.levels, width / 2) : null;
  varying.forEach((measure, i) => {
    const draw = names === null ? lineChart : rowChart;
    const { height, parts, scale } = draw(dimension, measure, estimatesOf(measure), width, names);
    const description = `${measure.label} by ${dimension.name}`;
    replace(
      figures[i],
      html("h3", { title: measure.help }, axisTitle(measureTitle(measure), scale)),
      chartFrame(description, width, height, names === null ? dimension.points.length : 0, parts),
    );
  });
}

function showTrends({ points, measures }) {
  if (points.length < 2 || measures.length === 0) {
    return;
  }
  const { controls, view } = openSection("trends");
  const dimensions = trendDimensions(points);
  let chosen = dimensions[0];

  function choose(dimension) {
    chosen = dimension;
    drawTrends(view, chosen, measures);
  }

  replace(controls, menu("Against", dimensions, chosen, ({ name }) => name, choose));
  drawAtEachWidth(view, () => choose(chosen));
}
