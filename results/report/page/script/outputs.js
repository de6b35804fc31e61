// One prompt's outputs side by side.

function excerptText(excerpt) {
  return excerpt.text + (excerpt.isCut ? " […]" : "");
}

function givenCard({ prompt, reference }) {
  const part = (title, text) => [html("h3", {}, title), html("p", { class: "text" }, text)];
  return html(
    "div",
    { class: "card padded given" },
    part("Prompt", prompt === null ? "(given as token ids)" : excerptText(prompt)),
    reference === null ? null : part("Reference", excerptText(reference)),
  );
}

function outputCard(point, output) {
  const ENDINGS = { stop: "stopped", length: "reached the limit", error: "failed" };
  const card = (...parts) =>
    html("div", { class: "card padded" }, html("h3", {}, breakable(point.name)), ...parts);
  if (output === null) {
    return card(html("p", { class: "note" }, "no result yet"));
  }

  const text = output.excerpt === null ? "" : excerptText(output.excerpt);
  const remark = text.trim() === "" ? ", with no visible text" : "";
  return card(
    output.prompt ? html("p", { class: "text given" }, excerptText(output.prompt)) : null,
    html("p", { class: output.finishReason === "error" ? "text failure" : "text" }, text),
    html("p", { class: "note" }, ENDINGS[output.finishReason] + remark),
  );
}

function describeExample({ id, prompt }) {
  const MOST_LETTERS = 60;
  const letters = [...(prompt === null ? id : `${id}: ${prompt.text}`)];
  return letters.slice(0, MOST_LETTERS).join("") + (letters.length > MOST_LETTERS ? "…" : "");
}

function showOutputs({ points, examples: kept, sample }) {
  const examples = kept.slice(0, sample.openingCount);
  if (examples.length === 0) {
    return;
  }
  const { controls, view } = openSection("outputs");
  let chosen = examples[0];

  function choose(example) {
    chosen = example;
    cards.draw();
    replace(view, givenCard(chosen), cards.node);
  }

  replace(controls, menu("Prompt", examples, chosen, describeExample, choose));
  const cards = pointCards(controls, points, (point) =>
    outputCard(point, chosen.outputs[points.indexOf(point)]),
  );
  choose(chosen);
}
