// The sortable table of points, as values or as differences from the first point.

function differenceClass(estimate) {
  if (!estimate.marked) {
    return null;
  }
  return estimate.value > 0 ? "higher" : "lower";
}

function costColumn(title, help, field) {
  const key = (point) => point.cost[field];
  const cell = (point) => html("td", {}, estimateParts({}, { value: key(point) }));
  return { title, help, key, cell };
}

function showBest({ best, measures }) {
  if (best === null) {
    return;
  }
  const measure = measures.find(({ name }) => name === best.measure);
  const rivals = best.not_told_apart.length;
  const others =
    rivals === 0
      ? "Every other point is clearly behind it."
      : `${countOf(rivals, "other point")} cannot be told from it.`;
  const node = document.getElementById("best");
  node.hidden = false;
  const lead = `Best ${describeEstimate(measure, best)} at `;
  replace(node, lead, html("b", {}, best.point), `. ${others}`);
}

function measureColumn(measure, first, showsDifferences) {
  const isDifference = (point) => showsDifferences && point !== first;
  const estimateOf = (point) =>
    (isDifference(point) ? point.differences : point.measures)[measure.name];
  return {
    title: measureTitle(measure),
    help: measure.help,
    key: (point) => (showsDifferences && point === first ? 0 : estimateOf(point)?.value),
    cell: (point) =>
      html(
        "td",
        { class: isDifference(point) ? differenceClass(estimateOf(point)) : null },
        estimateParts(measure, estimateOf(point), isDifference(point)),
      ),
  };
}

function tableColumns(report, showsDifferences) {
  const name = {
    title: "point",
    help: null,
    key: (point) => point.name,
    cell: (point) =>
      html("th", { scope: "row", title: JSON.stringify(point.settings) }, breakable(point.name)),
  };
  const count = {
    title: "results",
    help: "How many results the point has, over all prompts, samples and seeds.",
    key: (point) => point.count,
    cell: (point) => html("td", {}, formatCount(point.count)),
  };
  const first = report.points[0];
  const measured = report.measures.map((each) => measureColumn(each, first, showsDifferences));
  const costs = [
    costColumn("tokens in", "The mean length of a prompt.", "prompt_tokens"),
    costColumn("tokens out", "The mean for a prompt, over all its samples.", "completion_tokens"),
  ];
  return [name, ...measured.slice(0, 1), ...costs, ...measured.slice(1), count];
}

// Points without a value come last, in either direction.
function sortPoints(points, key, direction) {
  const isKnown = (point) => (key(point) ?? null) !== null;
  const compare = (a, b) =>
    typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b;
  const known = points.filter(isKnown).sort((a, b) => direction * compare(key(a), key(b)));
  return [...known, ...points.filter((point) => !isKnown(point))];
}

function tableNote(report, showsDifferences) {
  if (showsDifferences) {
    return (
      `Each point less ${report.points[0].name}, paired by prompt; its shaded row shows its own ` +
      "values. Colour marks a clear difference, allowing for the number of points."
    );
  }
  const known = report.measures.filter((measure) => hasValue(report.references[measure.name]));
  const parts = known.map((measure) => describeEstimate(measure, report.references[measure.name]));
  const isTelling = known.length > 0 && report.labels.length === 0;
  return isTelling ? `The references, measured alike — ${parts.join(" · ")}` : "";
}

function showTable(report) {
  const { controls, view } = openSection("points");
  const state = { showsDifferences: false, column: null, direction: 0, isWanted: () => true };
  const head = html("tr");
  const body = html("tbody");
  const note = html("p", { class: "note" });

  function update(changes) {
    Object.assign(state, changes);
    const columns = tableColumns(report, state.showsDifferences);
    let points = report.points.filter((point) => state.isWanted(point.name));
    if (state.direction !== 0) {
      points = sortPoints(points, columns[state.column].key, state.direction);
    }

    [...head.children].forEach((heading) => heading.removeAttribute("aria-sort"));
    if (state.direction !== 0) {
      const order = state.direction > 0 ? "ascending" : "descending";
      head.children[state.column].setAttribute("aria-sort", order);
    }
    const row = (point) => {
      const isBaseline = state.showsDifferences && point === report.points[0];
      const cells = columns.map(({ cell }) => cell(point));
      const rank = point.name === report.best?.point ? "best" : "";
      return html("tr", { class: isBaseline ? `baseline ${rank}` : rank }, cells);
    };
    replace(body, points.map(row));
    note.textContent = tableNote(report, state.showsDifferences);
  }

  // A heading sorts upwards, then downwards, and then restores the job's order.
  function sortBy(column) {
    const direction = column === state.column ? state.direction : 0;
    update({ column, direction: direction === 1 ? -1 : direction + 1 });
  }

  const headings = tableColumns(report, false).map(({ title, help }, i) =>
    html("th", { scope: "col" }, html("button", { title: help, click: () => sortBy(i) }, title)),
  );
  const modes = report.points.length > 1 ? [false, true] : [false];
  const describeMode = (mode) => (mode ? `differences from ${report.points[0].name}` : "values");

  replace(head, headings);
  replace(
    controls,
    menu("Show", modes, false, describeMode, (showsDifferences) => update({ showsDifferences })),
    pointFilter(report.points.length, (isWanted) => update({ isWanted })),
  );
  const table = html("table", { class: "points" }, html("thead", {}, head), body);
  replace(view, html("div", { class: "card scroll" }, table), note);
  update({});
  showBest(report);
}
