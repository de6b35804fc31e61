// What the charts share: scales, axes, marks and colours.

const SERIES_COLOURS = 8;
const CROWDED_POINTS = 40;

function textWidth(text, className = null) {
  const sample = svg("text", { class: className }, text);
  replace(document.getElementById("ruler"), sample);
  return sample.getComputedTextLength();
}

// Cuts the middle, since the names of points differ at their ends.
function fitText(text, width, className = null) {
  const letters = [...text];
  let fitted = text;
  let kept = Math.min(letters.length, Math.floor(width / 4));
  while (kept > 2 && textWidth(fitted, className) > width) {
    kept -= 2;
    const half = Math.ceil(kept / 2);
    fitted = `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
  }
  return fitted;
}

function roundTicks(low, high, count) {
  const least = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.8);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step || 0);
}

function logTicks(low, high, count) {
  const first = Math.floor(Math.log10(low));
  const length = Math.ceil(Math.log10(high)) - first + 1;
  const powers = Array.from({ length }, (_, i) => 10 ** (first + i));
  const within = (factors) =>
    powers
      .flatMap((power) => factors.map((factor) => factor * power))
      .filter((tick) => tick >= low && tick <= high);

  const ticks = [[1, 2, 5], [1, 3]].map(within).find((some) => some.length <= count + 1);
  return ticks ?? within([1]).filter((_, i) => i % Math.ceil(length / (count + 2)) === 0);
}

// Maps `values` to the pixels from `start` to `end`. With `mayBeLog`, positive values that lie far
// apart get a logarithmic scale. Ticks stay within `limits`.
function makeScale(values, start, end, { mayBeLog = false, limits = [-Infinity, Infinity] } = {}) {
  const LOG_RATIO = 8;
  const MARGIN = 0.06;
  const least = Math.min(...values);
  const most = Math.max(...values);
  const isLog = mayBeLog && least > 0 && most / least >= LOG_RATIO;
  const warp = isLog ? Math.log : (value) => value;

  const isFlat = most - least <= Math.abs(most) * 1e-4;
  const margin = isFlat ? Math.abs(most) * 0.1 || 0.1 : (warp(most) - warp(least)) * MARGIN;
  const low = warp(least) - margin;
  const high = warp(most) + margin;

  return {
    start,
    end,
    isLog,
    place: (value) => start + ((warp(value) - low) / (high - low)) * (end - start),
    ticks: (count) =>
      (isLog ? logTicks(Math.exp(low), Math.exp(high), count) : roundTicks(low, high, count))
        .filter((tick) => tick >= limits[0] - 1e-9 && tick <= limits[1] + 1e-9),
  };
}

// A scale that holds each estimate with its interval.
function measureScale(measure, estimates, start, end, others = []) {
  const values = estimates.flatMap((estimate) => [estimate.value, estimate.low, estimate.high]);
  return makeScale([...values, ...others].filter(Number.isFinite), start, end, {
    mayBeLog: measure.mayBeLog,
    limits: [0, measure.isShare ? 1 : Infinity],
  });
}

function chartFrame(description, width, height, pointCount, ...parts) {
  const className = pointCount > CROWDED_POINTS ? "crowded" : null;
  const attributes = { class: className, width, height, role: "img", "aria-label": description };
  return svg("svg", attributes, ...parts);
}

function line(className, x1, y1, x2, y2) {
  return svg("line", { class: className, x1, y1, x2, y2 });
}

function bottomAxis(x, top, bottom, describe, ticks = null) {
  const TICK_SPACING = 70;
  const shown = ticks ?? x.ticks(Math.max(3, (x.end - x.start) / TICK_SPACING));
  return shown.flatMap((tick) => [
    line("grid", x.place(tick), top, x.place(tick), bottom),
    svg("text", { x: x.place(tick), y: bottom + 15, "text-anchor": "middle" }, describe(tick)),
  ]);
}

function leftAxis(y, left, right, describe) {
  const TICK_SPACING = 50;
  return y.ticks(Math.max(4, (y.start - y.end) / TICK_SPACING)).flatMap((tick) => [
    line("grid", left, y.place(tick), right, y.place(tick)),
    svg("text", { x: left - 6, y: y.place(tick) + 4, "text-anchor": "end" }, describe(tick)),
  ]);
}

function axisTitle(text, scale) {
  return scale.isLog ? `${text} (log scale)` : text;
}

function horizontalWhisker(x, estimate, y) {
  return hasInterval(estimate)
    ? line("whisker", x.place(estimate.low), y, x.place(estimate.high), y)
    : null;
}

function verticalWhisker(y, estimate, x) {
  return hasInterval(estimate)
    ? line("whisker", x, y.place(estimate.low), x, y.place(estimate.high))
    : null;
}

function dot(cx, cy, radius, description) {
  return svg(
    "g",
    tip(description),
    svg("circle", { class: "target", cx, cy, r: radius + 5 }),
    svg("circle", { class: "dot", cx, cy, r: radius }),
  );
}

// A style for one of `count` series. More than can be told apart go along a ramp, in their order.
function seriesStyle(index, count) {
  if (count <= SERIES_COLOURS) {
    return `color: var(--series-${index})`;
  }
  const share = (100 * index) / (count - 1);
  return `color: color-mix(in oklch, var(--ramp-end) ${share}%, var(--ramp-start))`;
}

// Pressing an entry fades the other series within `view`.
function legend(names, view) {
  if (names.length < 2) {
    return null;
  }
  let chosen = null;

  function press(index) {
    chosen = chosen === index ? null : index;
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
    for (const series of view.querySelectorAll("[data-series]")) {
      series.classList.toggle("faded", chosen !== null && Number(series.dataset.series) !== chosen);
    }
  }

  const buttons = names.map((name, i) =>
    html(
      "button",
      { "aria-pressed": false, click: () => press(i) },
      html("i", { style: seriesStyle(i, names.length) }),
      name,
    ),
  );
  return html("div", { class: "legend" }, buttons);
}
