// Placing labels beside dots so that they cover neither each other nor a dot. Each label in turn,
// the most crowded first, takes the cheapest free place on rings around its dot.

const LABEL_HEIGHT = 14;
const LABEL_RINGS = [8, 20, 34, 50, 70, 95, 125];
const LABEL_ANGLES = [0, 180, -35, 35, -145, 145, -90, 90, -65, 65, -115, 115, -15, 15, -165, 165];

function grow({ left, right, top, bottom }, by) {
  return { left: left - by, right: right + by, top: top - by, bottom: bottom + by };
}

function boxAround({ x, y }, radius) {
  return grow({ left: x, right: x, top: y, bottom: y }, radius);
}

function overlap(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

function contains(outer, inner) {
  return (
    inner.left >= outer.left &&
    inner.right <= outer.right &&
    inner.top >= outer.top &&
    inner.bottom <= outer.bottom
  );
}

// The places for a label, nearest first. A `leader` joins a distant one to its dot.
function labelPlaces(mark, width) {
  const LEADER_STEP = 4;
  return LABEL_RINGS.flatMap((distance, ring) =>
    LABEL_ANGLES.map((degrees) => {
      const across = Math.cos((degrees * Math.PI) / 180);
      const down = Math.sin((degrees * Math.PI) / 180);
      const along = (length) => ({ x: mark.x + across * length, y: mark.y + down * length });

      const anchor = along(distance);
      const side = Math.abs(across) < 0.1 ? 0 : Math.sign(across);
      const left = anchor.x + ((side - 1) * width) / 2;
      const top = anchor.y + ((down - 1) * LABEL_HEIGHT) / 2;
      const steps = Math.floor(distance / LEADER_STEP) - 1;
      return {
        box: { left, top, right: left + width, bottom: top + LABEL_HEIGHT },
        leader: ring === 0 ? null : [along(5), anchor],
        trail: Array.from({ length: steps }, (_, i) => boxAround(along((i + 2) * LEADER_STEP), 1)),
        cost: distance,
      };
    }),
  );
}

// `marks` are {x, y, label}. Labels stay within `frame` and off the `taken` boxes, and rather keep
// off the `lines`, which are thin boxes. A mark whose label has no room is left out of the answer.
function placeLabels(marks, frame, taken, lines) {
  const DOT_RADIUS = 5;
  const NEAR = 60;
  const LINE_COST = 7;
  const CROSSING_COST = 20;
  const PADDING = 4;

  const dots = marks.map((mark) => boxAround(mark, DOT_RADIUS));
  const written = [...taken];
  const trails = [];
  const crowd = (mark) => dots.filter((box) => overlap(box, boxAround(mark, NEAR))).length;
  const hits = (box, boxes) => boxes.some((other) => overlap(box, other));
  const cost = (place) =>
    place.cost +
    LINE_COST * lines.filter((box) => overlap(box, place.box)).length +
    CROSSING_COST * place.trail.filter((step) => hits(step, dots) || hits(step, trails)).length;

  // Without a leader, a label must be beside no dot but its own.
  const isUnambiguous = (box) => dots.filter((each) => overlap(grow(box, 6), each)).length <= 1;
  const isFree = ({ box, leader, trail }) =>
    contains(frame, box) &&
    ![dots, written, trails].some((boxes) => hits(box, boxes)) &&
    (leader === null ? isUnambiguous(box) : !trail.some((step) => hits(step, written)));

  const placed = [];
  const labelled = marks.filter((mark) => mark.label !== null);
  for (const mark of labelled.sort((a, b) => crowd(b) - crowd(a))) {
    const free = labelPlaces(mark, textWidth(mark.label, "label") + PADDING).filter(isFree);
    const costs = free.map(cost);
    const best = free[costs.indexOf(Math.min(...costs))];
    if (best !== undefined) {
      placed.push({ mark, ...best });
      written.push(best.box);
      trails.push(...(best.leader === null ? [] : best.trail));
    }
  }
  return placed;
}

function drawLabel({ mark, box, leader }) {
  const x = (box.left + box.right) / 2;
  return svg(
    "g",
    { "data-series": mark.series },
    leader && line("leader", leader[0].x, leader[0].y, leader[1].x, leader[1].y),
    svg("text", { class: "label", x, y: box.bottom - 3, "text-anchor": "middle" }, mark.label),
  );
}
