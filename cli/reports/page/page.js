// Names come from the model, so they enter the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { steps, graph } = data;
const find = (selector) => document.querySelector(selector);

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const milliseconds = (ms) => `${Number(ms.toPrecision(3))} ms`;
const bytes = (count) => (count < 2 ** 20 ? `${(count / 2 ** 10).toFixed(1)} KiB` : `${(count / 2 ** 20).toFixed(1)} MiB`);
const shortened = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

function describe(item) {
  const lines = [`${item.name}\n${item.operators}${item.backend && " on " + item.backend}, ${item.output}`];
  if (item.ms > 0) lines.push(`${milliseconds(item.ms)}, ${(100 * ratio(item.ms, data.total_ms)).toFixed(1)}% of the run`);
  return lines.join("\n");
}

// Choosing

// Each element that stands for a step or a vertex, with its key. A step's copies and repeats share their vertex.
const choosable = [];
const keyOf = (step) => step.vertex ?? step;

function offer(element, key, item) {
  choosable.push({ element, key });
  element.addEventListener("click", () => choose(key, item, element));
}

function choose(key, item, clicked) {
  find("#details").textContent = describe(item);
  for (const { element, key: own } of choosable) {
    element.classList.toggle("chosen", own === key);
    const pane = own === key && element !== clicked && element.closest("#table, #viewport");
    if (!pane) continue;
    const [inner, outer] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
    pane.scrollTop += inner.y - outer.y - outer.height / 2;
    if (pane.id === "viewport") pane.scrollLeft += inner.x - outer.x - (outer.width - inner.width) / 2;
  }
}

// The summary

function showSummary() {
  document.title = find("h1").textContent = data.model;
  const atPeak = steps.reduce((sum, step) => sum + step.ms_at_peak, 0);
  const giga = (number) => (number / 1e9).toFixed(0);
  const { flops, cache_bandwidth, memory_bandwidth } = data.peak;
  for (const [name, value] of [
    [`Time per run (median of ${data.runs})`, milliseconds(data.total_ms)],
    ["Fastest possible", milliseconds(atPeak)],
    ["Steps", steps.length],
    ["Weights", bytes(data.weight_bytes)],
    ["Working memory", bytes(data.arena_bytes)],
    ["Peak compute", `${giga(flops)} GFLOP/s`],
    ["Cache bandwidth", `${giga(cache_bandwidth)} GB/s`],
    ["Memory bandwidth", `${giga(memory_bandwidth)} GB/s`],
  ]) {
    const entry = add(find("#summary"), "div");
    add(entry, "dt", {}, name);
    add(entry, "dd", {}, value);
  }
  for (const [backend, color] of new Map([...graph, ...steps].map((item) => [item.backend, item.color]))) {
    if (backend) add(find("#legend"), "span", { style: `background: ${color}` }, backend);
  }
}

// The charts

// A bar for each step. `across` and `up` give its width and height, in units that the `name` functions spell out.
function showChart(svg, { across, up, inner, nameAcross, nameUp }) {
  const [left, top, bottom] = [9, 8, 112];
  const total = steps.reduce((sum, step) => sum + across(step), 0);
  const most = largest(steps, up);
  const x = (amount) => left + (100 - left) * ratio(amount, total);
  const y = (amount) => bottom - (bottom - top) * Math.min(1, ratio(amount, most));
  for (const share of [0, 0.5, 1]) {
    add(svg, "line", { x1: left + "%", x2: "100%", y1: y(share * most), y2: y(share * most) });
    add(svg, "text", { x: left - 0.5 + "%", y: y(share * most) + 4, "text-anchor": "end" }, nameUp(share * most));
    const anchor = ["start", "middle", "end"][2 * share];
    add(svg, "text", { x: x(share * total) + "%", y: bottom + 14, "text-anchor": anchor }, nameAcross(share * total));
  }
  let start = 0;
  for (const step of steps) {
    const place = { x: x(start) + "%", width: x(across(step)) - left + "%" };
    const bar = (amount, look) => add(svg, "rect", { ...place, y: y(amount), height: bottom - y(amount), ...look });
    // The stroke keeps a bar that is narrower than a pixel in sight.
    bar(up(step), { fill: step.color, stroke: step.color });
    if (inner) bar(Math.min(inner(step), up(step)), { class: "ideal" });
    const target = bar(most, { class: "target" });
    add(target, "title", {}, describe(step));
    offer(target, keyOf(step), step);
    start += across(step);
  }
}

// The table

const COLUMNS = [
  { name: "Time (ms)", of: (step) => step.ms, digits: 4 },
  { name: "% of run", of: (step) => 100 * ratio(step.ms, data.total_ms), digits: 1 },
  { name: "GFLOP/s", of: (step) => ratio(step.flops / 1e6, step.ms), digits: 1 },
  { name: "GB/s", of: (step) => ratio(step.bytes / 1e6, step.ms), digits: 0 },
  { name: "% of peak", of: (step) => 100 * ratio(step.ms_at_peak, step.ms), digits: 0 },
  { name: "Memory (KiB)", of: (step) => step.arena_bytes / 1024, digits: 0 },
  { name: "Back end", of: (step) => step.backend },
  { name: "Node", of: (step) => step.name },
  { name: "Operators", of: (step) => step.operators },
  { name: "Output", of: (step) => step.output },
];

function showTable() {
  const rows = steps.map((step) => {
    const row = add(find("tbody"), "tr");
    for (const { of, digits } of COLUMNS) {
      if (digits === undefined) add(row, "td", { title: of(step) }, of(step));
      else add(row, "td", {}, of(step).toFixed(digits));
    }
    offer(row, keyOf(step), step);
    return { row, step };
  });
  const sortBy = ({ of, digits }) => {
    rows.sort((a, b) => (digits === undefined ? of(a.step).localeCompare(of(b.step)) : of(b.step) - of(a.step)));
    for (const { row } of rows) find("tbody").append(row);
  };
  for (const column of COLUMNS) add(find("thead tr"), "th", {}, column.name).onclick = () => sortBy(column);
  sortBy(COLUMNS[0]);
  find("#filter").oninput = ({ target }) => {
    for (const { row } of rows) row.hidden = !row.textContent.toLowerCase().includes(target.value.toLowerCase());
  };
}

// The graph

function showGraph() {
  const svg = find("#graph");
  for (const vertex of graph) vertex.ms = 0;
  for (const step of steps) if (step.vertex !== null) graph[step.vertex].ms += step.ms;
  const slowest = largest(graph, (vertex) => vertex.ms);

  const { places, edges, left, right, height } = layOut(graph);
  add(svg, "path", { d: edges });
  graph.forEach((vertex, k) => {
    const group = add(svg, "g", { transform: `translate(${places[k].x} ${places[k].y})` });
    const x = -BOX.width / 2;
    add(group, "title", {}, describe(vertex));
    add(group, "rect", { class: "box", x, width: BOX.width, height: BOX.height, rx: 3, fill: vertex.color });
    add(group, "rect", { class: "share", x, y: BOX.height - 3, width: BOX.width * ratio(vertex.ms, slowest), height: 3 });
    add(group, "text", { y: 13 }, shortened(vertex.operators, 23));
    add(group, "text", { y: 26 }, shortened(!vertex.backend ? vertex.name : vertex.ms ? milliseconds(vertex.ms) : "", 23));
    offer(group, k, vertex);
  });

  const pane = find("#viewport");
  const [width, margin] = [right - left, 10];
  svg.setAttribute("viewBox", `${left} ${-margin} ${width} ${height}`);
  let scale = 1;
  const zoom = (factor) => {
    const middle = (pane.scrollTop + pane.clientHeight / 2) * factor;
    scale *= factor;
    svg.setAttribute("width", width * scale);
    svg.setAttribute("height", height * scale);
    pane.scrollTo(-left * scale - pane.clientWidth / 2, middle - pane.clientHeight / 2);
  };
  zoom(Math.max(0.6, Math.min(1, (pane.clientWidth - 2 * margin) / width)));
  pane.scrollTop = 0;
  find("#smaller").onclick = () => zoom(1 / 1.5);
  find("#larger").onclick = () => zoom(1.5);
}

showSummary();
showChart(find("#times"), {
  across: () => 1,
  up: (step) => step.ms,
  inner: (step) => step.ms_at_peak,
  nameAcross: (count) => `step ${Math.max(1, Math.round(count))}`,
  nameUp: milliseconds,
});
showChart(find("#arena"), {
  across: (step) => step.ms,
  up: (step) => step.arena_bytes,
  nameAcross: milliseconds,
  nameUp: bytes,
});
showTable();
if (graph.length > 0) showGraph();
else find("#details").textContent = "Only the main entry point has a graph to show.";
