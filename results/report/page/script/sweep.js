// The shape of the sweep, recovered from the points' swept values.

function formatSetting(value) {
  const quoted = JSON.stringify(value);
  if (["null", '""', "[]", "{}"].includes(quoted)) {
    return "off";
  }
  const isPlain = typeof value === "string" && value === value.trim() && value !== "off";
  return isPlain ? value : quoted;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return [...groups].map(([name, members]) => ({ name, members }));
}

// The distinct values that `points` give a setting, as text: numbers rising, others as they come.
function settingLevels(points, name) {
  const values = points.map((point) => point.swept[name]);
  if (values.every(Number.isFinite)) {
    values.sort((a, b) => a - b);
  }
  return [...new Set(values.map(formatSetting))];
}

function levelOf(point, name) {
  return formatSetting(point.swept[name]);
}

// The settings that take several values, each with the points that sweep it.
function sweptSettings(points) {
  const names = new Set(points.flatMap((point) => Object.keys(point.swept)));
  return [...names]
    .map((name) => ({ name, points: points.filter((point) => name in point.swept) }))
    .filter((setting) => settingLevels(setting.points, setting.name).length > 1);
}

// Groups the points that differ in nothing but the `varying` settings.
function groupByTheRest(points, varying) {
  return groupBy(points, (point) => {
    const others = Object.keys(point.swept).filter((name) => !varying.includes(name));
    const parts = others.map((name) => `${name}=${levelOf(point, name)}`);
    return (point.group ? [point.group, ...parts] : parts).join(",");
  });
}
