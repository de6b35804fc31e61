// Numbers for people, rounded as in the text report.

function formatCount(count) {
  return count.toLocaleString("en");
}

function countOf(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function hasValue(estimate) {
  return Number.isFinite(estimate?.value);
}

function hasInterval(estimate) {
  return Number.isFinite(estimate?.low) && Number.isFinite(estimate?.high);
}

function formatMagnitude(measure, size) {
  if (measure.isShare) {
    return (100 * size).toFixed(1);
  }
  if (size >= 1e7) {
    return size.toExponential(2);
  }
  if (size >= 1000) {
    return size.toFixed(0);
  }
  if (measure.isReal) {
    return size.toPrecision(size < 1 ? 3 : 4);
  }
  return size.toFixed(measure.mayBeLog && size < 100 ? 2 : 1);
}

function formatNumber(measure, number, isSigned = false) {
  const digits = formatMagnitude(measure, Math.abs(number));
  if (Number(digits) === 0) {
    return digits;
  }
  const plus = isSigned ? "+" : "";
  return (number < 0 ? "−" : plus) + digits;
}

function formatInterval(measure, estimate, isSigned = false) {
  const ends = [estimate.low, estimate.high].map((end) => formatNumber(measure, end, isSigned));
  return ends.join(isSigned ? ", " : "–");
}

// "rep-2: 12.3% (10.1–14.5)"
function describeEstimate(measure, estimate) {
  const value = formatNumber(measure, estimate.value) + (measure.isShare ? "%" : "");
  const interval = hasInterval(estimate) ? ` (${formatInterval(measure, estimate)})` : "";
  return `${measure.label}: ${value}${interval}`;
}

// A table cell's contents: the value above its interval.
function estimateParts(measure, estimate, isSigned = false) {
  if (!hasValue(estimate)) {
    return [html("span", { class: "absent" }, "–")];
  }
  const interval = hasInterval(estimate) ? formatInterval(measure, estimate, isSigned) : null;
  return [formatNumber(measure, estimate.value, isSigned), html("small", {}, interval)];
}

function formatTick(number) {
  const short = Number(number.toPrecision(6));
  return Math.abs(short) >= 1e6 ? short.toExponential() : String(short);
}

function measureTicks(measure) {
  return (tick) => formatTick(measure.isShare ? 100 * tick : tick);
}

function measureTitle(measure) {
  return measure.isShare ? `${measure.label} %` : measure.label;
}
