// Diversity against perplexity: a labelled dot for each point.

// Points share a colour by their name in the job file or, in a grid, by its first setting.
function colourGroups(points) {
  const [setting] = sweptSettings(points);
  const isGrid = setting?.points.length === points.length && !points.some(({ group }) => group);
  const groups = groupBy(points, (point) =>
    isGrid ? `${setting.name}=${levelOf(point, setting.name)}` : point.group || point.name,
  );
  const isTelling = groups.length < points.length && (isGrid || groups.length <= SERIES_COLOURS);
  return isTelling ? groups : [{ name: "", members: points }];
}

// The references' value as a line across the chart, with the boxes that labels should avoid.
function referenceLine(measure, estimate, x, y) {
  if (!hasValue(estimate)) {
    return { parts: [], taken: [], lines: [] };
  }
  const level = y.place(estimate.value);
  const text = `references: ${formatNumber(measure, estimate.value)}%`;
  const left = x.start + 6;
  return {
    parts: [
      line("reference", x.start, level, x.end, level),
      svg("text", { class: "halo", x: left, y: level - 5 }, text),
    ],
    taken: [{ left, right: left + textWidth(text), top: level - LABEL_HEIGHT - 2, bottom: level }],
    lines: [{ left: x.start, right: x.end, top: level - 1, bottom: level + 1 }],
  };
}

function whiskerBox(whisker) {
  const [x1, y1, x2, y2] = ["x1", "y1", "x2", "y2"].map((end) => Number(whisker.getAttribute(end)));
  return { left: x1 - 1, right: x2 + 1, top: y2 - 1, bottom: y1 + 1 };
}

function tradeoffMark(point, [across, up], x, y) {
  const horizontal = point.measures[across.name];
  const vertical = point.measures[up.name];
  const place = { x: x.place(horizontal.value), y: y.place(vertical.value) };
  const whiskers = [
    horizontalWhisker(x, horizontal, place.y),
    verticalWhisker(y, vertical, place.x),
  ];
  const lines = [point.name, describeEstimate(across, horizontal), describeEstimate(up, vertical)];
  return { ...place, whiskers: whiskers.filter(Boolean), description: lines.join("\n") };
}

// Of very many points, only those that no other beats on both counts are worth a label.
function pointsToLabel(points, [across, up]) {
  const value = (point, measure) => point.measures[measure.name].value;
  const beats = (a, b) => value(a, across) < value(b, across) && value(a, up) >= value(b, up);
  const isUnbeaten = (point) => !points.some((other) => beats(other, point));
  const isCrowded = points.length > CROWDED_POINTS;
  return isCrowded ? points.filter(isUnbeaten).slice(0, CROWDED_POINTS) : points;
}

function tradeoffChart(report, groups, measures, width) {
  const [across, up] = measures;
  const height = width < 600 ? 420 : 440;
  const points = groups.flatMap((group) => group.members);
  const estimates = (measure) => points.map((point) => point.measures[measure.name]);
  const references = report.references[up.name];
  const x = measureScale(across, estimates(across), 32, width - 4);
  const y = measureScale(up, estimates(up), height - 40, 48, [references?.value]);
  const reference = referenceLine(up, references, x, y);

  const labelled = pointsToLabel(points, measures);
  const marks = groups.flatMap(({ members }, series) =>
    members.map((point) => ({
      ...tradeoffMark(point, measures, x, y),
      series,
      label: labelled.includes(point) ? fitText(point.name, width * 0.6, "label") : null,
    })),
  );
  const frame = { left: x.start, right: width, top: 18, bottom: y.start };
  const lines = [...reference.lines, ...marks.flatMap((mark) => mark.whiskers.map(whiskerBox))];
  const labels = placeLabels(marks, frame, reference.taken, lines);

  const coloured = ({ series }, parts) =>
    svg("g", { "data-series": series, style: seriesStyle(series, groups.length) }, parts);
  const title = (text, attributes) => svg("text", { class: "title", ...attributes }, text);
  const chart = chartFrame(
    "Diversity against perplexity",
    width,
    height,
    points.length,
    leftAxis(y, x.start, x.end, measureTicks(up)),
    bottomAxis(x, y.end, y.start, measureTicks(across)),
    title(measureTitle(up), { x: 0, y: 12 }),
    title(axisTitle(across.label, x), { x: x.end, y: height - 4, "text-anchor": "end" }),
    reference.parts,
    marks.map((mark) => coloured(mark, mark.whiskers)),
    labels.map(drawLabel),
    marks.map((mark) => coloured(mark, dot(mark.x, mark.y, 4.5, mark.description))),
  );
  const note = `${labels.length} of ${marks.length} dots are named. Point at any for its name.`;
  return [chart, labels.length < marks.length ? html("p", { class: "note" }, note) : null];
}

function showTradeoff(report) {
  const names = ["perplexity", "diversity"];
  const hasBoth = (point) => names.every((name) => hasValue(point.measures[name]));
  const points = report.points.filter(hasBoth);
  if (points.length < 2) {
    return;
  }

  const { view } = openSection("tradeoff");
  const measures = names.map((name) => report.measures.find((measure) => measure.name === name));
  const groups = colourGroups(points);
  const figure = html("figure");
  replace(view, figure);
  drawAtEachWidth(figure, () =>
    replace(
      figure,
      legend(groups.map((group) => group.name), figure),
      tradeoffChart(report, groups, measures, figure.clientWidth),
    ),
  );
}
