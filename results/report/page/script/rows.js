// The rows on which two chosen points differ, a few at a time.

const ROWS_AT_A_TIME = 10;

// NaN where nothing was graded, so that no comparison holds.
function shareRight(output) {
  return output.right / output.graded;
}

function differInText(a, b) {
  const hasFailed = (output) => output.finishReason === "error";
  if (hasFailed(a) || hasFailed(b)) {
    return hasFailed(a) !== hasFailed(b);
  }
  return a.excerpt.text !== b.excerpt.text || a.hash !== b.hash;
}

// Each takes the outputs of A and of B.
function rowFilters(measures) {
  const has = (name) => measures.some((measure) => measure.name === name);
  const byAccuracy = [
    {
      name: "right in one, wrong in the other",
      holds: (a, b) => Math.abs(shareRight(a) - shareRight(b)) > 0,
    },
    { name: "right in A, wrong in B", holds: (a, b) => shareRight(a) > shareRight(b) },
    { name: "wrong in A, right in B", holds: (a, b) => shareRight(a) < shareRight(b) },
    {
      name: "wrong in both, with other texts",
      holds: (a, b) => a.right === 0 && b.right === 0 && differInText(a, b),
    },
  ];
  const byScore = [
    { name: "scored higher in A", holds: (a, b) => a.score > b.score },
    { name: "scored higher in B", holds: (a, b) => a.score < b.score },
  ];
  return [
    ...(has("accuracy") ? byAccuracy : []),
    ...(has("score") ? byScore : []),
    { name: "with other texts", holds: differInText },
  ];
}

function describeGrade({ right, graded, score, finishReason }) {
  const ENDINGS = { length: "reached the limit", error: "failed" };
  const verdict = graded === 1 ? ["wrong", "right"][right] : `${right} of ${graded} right`;
  return [
    graded === undefined ? undefined : verdict,
    score === undefined ? undefined : `score ${formatNumber({ isReal: true }, score)}`,
    ENDINGS[finishReason],
  ].filter(Boolean);
}

function commonStart(one, other) {
  const [letters, others] = [[...one], [...other]];
  const end = letters.findIndex((letter, i) => letter !== others[i]);
  return end < 0 ? one : letters.slice(0, end).join("");
}

function promptText(prompt) {
  return prompt && html("p", { class: "text prompt" }, excerptText(prompt));
}

function rowSide(title, output, prompt, shared) {
  const verdict = { 0: "wrong", 1: "right" }[shareRight(output)] ?? "";
  return html(
    "div",
    { class: `side ${verdict}` },
    promptText(prompt),
    html("p", { class: "note" }, [title, ...describeGrade(output)].join(" · ")),
    html(
      "p",
      { class: output.finishReason === "error" ? "text failure" : "text" },
      html("span", { class: "shared" }, shared),
      excerptText(output.excerpt).slice(shared.length),
    ),
  );
}

function rowCard({ id, prompt, reference }, a, b) {
  const shared = commonStart(a.excerpt.text, b.excerpt.text);
  const prompts = [a.prompt ?? prompt, b.prompt ?? prompt];
  const isOnePrompt = prompts[0]?.text === prompts[1]?.text;
  const [promptA, promptB] = isOnePrompt ? [null, null] : prompts;
  const sides = [rowSide("A", a, promptA, shared), rowSide("B", b, promptB, shared)];
  return html(
    "article",
    { class: "card padded row" },
    html("h3", {}, id),
    isOnePrompt ? promptText(prompts[0]) : null,
    reference && html("p", { class: "note reference" }, `Reference: ${excerptText(reference)}`),
    html("div", { class: "sides" }, sides),
  );
}

// Says which rows the page was too small for.
function describeSample({ byGrade, byText }) {
  const kinds = [
    [byGrade, "where points are graded differently"],
    [byText, "where only their texts differ"],
  ];
  return kinds
    .filter(([{ kept, count }]) => kept < count)
    .map(([rows, what]) => `${formatCount(rows.kept)} of ${formatCount(rows.count)} ${what}`)
    .join(", and ");
}

function showRows({ points, best, measures, examples, sample }) {
  if (points.length < 2 || examples.length === 0) {
    return;
  }
  const { controls, view } = openSection("rows");
  const filters = rowFilters(measures);
  const bestPlace = points.findIndex((point) => point.name === best?.point);
  const state = { a: 0, b: Math.max(bestPlace, 1), words: "" };

  function mentions({ id, prompt, reference, outputs }) {
    const sides = [outputs[state.a], outputs[state.b]];
    const excerpts = [reference, ...sides.flatMap((side) => [side.prompt ?? prompt, side.excerpt])];
    const texts = [id, ...excerpts.map((excerpt) => excerpt?.text ?? "")];
    return texts.some((text) => text.toLowerCase().includes(state.words));
  }

  function rowsOf({ holds }) {
    return examples.filter((row) => {
      const [a, b] = [row.outputs[state.a], row.outputs[state.b]];
      return a !== null && b !== null && holds(a, b) && mentions(row);
    });
  }

  function update(changes) {
    Object.assign(state, { shown: ROWS_AT_A_TIME }, changes);
    const rows = rowsOf(state.filter);
    const part = describeSample(sample);
    const limit = part === "" ? "" : ` Of the job's rows, this page holds the first ${part}.`;
    const card = (row) => rowCard(row, row.outputs[state.a], row.outputs[state.b]);
    const click = () => update({ shown: state.shown + 5 * ROWS_AT_A_TIME });
    replace(
      view,
      html("p", { class: "note count" }, `${countOf(rows.length, "row")}.${limit}`),
      rows.slice(0, state.shown).map(card),
      rows.length > state.shown ? html("button", { class: "more", click }, "Show more") : null,
    );
  }

  state.filter = filters.find((filter) => rowsOf(filter).length > 0) ?? filters[0];
  const places = [...points.keys()];
  const nameAt = (place) => points[place].name;
  const search = html("input", {
    type: "search",
    placeholder: "an id or some words",
    input: () => update({ words: search.value.toLowerCase() }),
  });
  replace(
    controls,
    menu("A", places, state.a, nameAt, (a) => update({ a })),
    menu("B", places, state.b, nameAt, (b) => update({ b })),
    menu("Rows", filters, state.filter, ({ name }) => name, (filter) => update({ filter })),
    html("label", {}, "With", search),
  );
  update({});
}
