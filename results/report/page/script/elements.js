// Making elements. Strings only ever become text nodes or attribute values, so nothing that a user
// wrote is parsed as markup.

const LONG_LIST = 18;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node.addEventListener(name, value);
    } else if (value !== null) {
      node.setAttribute(name, value);
    }
  }
  node.append(...children.flat().filter((child) => child !== null));
  return node;
}

// An attribute whose value is a function is a listener. Null attributes and children are left out.
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  const namespace = document.getElementById("ruler").namespaceURI;
  return fill(document.createElementNS(namespace, tag), attributes, children);
}

function replace(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

// Shows one of the page's sections, and returns its two parts.
function openSection(id) {
  const section = document.getElementById(id);
  section.hidden = false;
  document.querySelector(`nav a[href="#${id}"]`).hidden = false;
  return { controls: section.querySelector(".controls"), view: section.querySelector(".view") };
}

// A labelled menu that calls `choose` with one of `options`; null when there is nothing to choose.
function menu(label, options, chosen, describe, choose) {
  if (options.length < 2) {
    return null;
  }
  const select = html(
    "select",
    { change: () => choose(options[select.selectedIndex]) },
    options.map((option) => html("option", {}, describe(option))),
  );
  select.selectedIndex = options.indexOf(chosen);
  return html("label", {}, label, select);
}

// A box that narrows a long list of points by name; null for a short list.
function pointFilter(count, narrow) {
  if (count <= LONG_LIST) {
    return null;
  }
  const box = html("input", {
    type: "search",
    placeholder: "part of a name",
    input: () => narrow((name) => name.toLowerCase().includes(box.value.toLowerCase())),
  });
  return html("label", {}, "Only", box);
}

// A grid with a card for each point. A long list starts short, and adds a filter to `controls`.
function pointCards(controls, points, makeCard) {
  const node = html("div");
  const state = { isWhole: false, isWanted: () => true };

  function draw(changes = {}) {
    Object.assign(state, changes);
    const wanted = points.filter((point) => state.isWanted(point.name));
    const shown = state.isWhole ? wanted : wanted.slice(0, LONG_LIST);
    const click = () => draw({ isWhole: true });
    const more = html("button", { class: "more", click }, `Show all ${wanted.length} points`);
    replace(
      node,
      html("div", { class: "cards" }, shown.map(makeCard)),
      shown.length < wanted.length ? more : null,
    );
  }

  fill(controls, {}, [pointFilter(points.length, (isWanted) => draw({ isWanted }))]);
  draw();
  return { node, draw };
}

// A point's name, which may wrap after its commas.
function breakable(name) {
  return html("span", {}, name.split(/(?<=,)/).flatMap((part) => [part, html("wbr")]));
}

// The listeners that show `text` beside the pointer.
function tip(text) {
  const GAP = 12;
  const box = document.getElementById("tip");

  function show(event) {
    box.textContent = text;
    box.hidden = false;
    const right = document.documentElement.clientWidth - box.offsetWidth - GAP;
    box.style.left = `${Math.max(0, Math.min(event.clientX + GAP, right))}px`;
    box.style.top = `${Math.max(0, event.clientY - box.offsetHeight - GAP)}px`;
  }

  function hide(event) {
    // A finger leaves as soon as it has tapped, so its tip stays until the page scrolls.
    box.hidden = event.pointerType !== "touch";
  }

  window.onscroll = hide;
  return { pointerenter: show, pointerleave: hide };
}

// Charts are drawn in pixels, so that their text keeps its size at any width.
function drawAtEachWidth(node, draw) {
  let width = node.clientWidth;
  draw();
  new ResizeObserver(() => {
    if (node.clientWidth !== width) {
      width = node.clientWidth;
      draw();
    }
  }).observe(node);
}
