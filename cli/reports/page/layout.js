// Lays a graph out in rows, from the top down. An edge that passes a row takes a narrow lane in it, and all the edges
// from one vertex share their lanes, so the work stays near linear.

const BOX = { width: 150, height: 34, gap: 14, lane: 8, row: 56 };

// Each vertex lies below all that it reads. Those that no input of the model leads to sink to their first reader.
function rowsOf(graph) {
  const rows = [];
  for (const { sources } of graph) rows.push(sources.reduce((row, source) => Math.max(row, rows[source] + 1), 0));
  const isFed = [];
  for (const { sources, operators } of graph) isFed.push(operators === "input" || sources.some((s) => isFed[s]));
  const firstReader = graph.map(() => Infinity);
  for (let k = graph.length - 1; k >= 0; --k) {
    if (!isFed[k] && firstReader[k] < Infinity) rows[k] = firstReader[k] - 1;
    for (const source of graph[k].sources) firstReader[source] = Math.min(firstReader[source], rows[k]);
  }
  return rows;
}

// Puts the items as near to where they are `wanted` as their widths allow. Neighbours that would overlap join a group,
// which settles at the mean of their wishes.
function spread(items) {
  const groups = [];
  for (const item of items.sort((a, b) => a.wanted - b.wanted)) {
    let group = { items: [item], width: item.width, left: item.wanted - item.width / 2 };
    while (groups.length > 0 && groups.at(-1).left + groups.at(-1).width > group.left) {
      const before = groups.pop();
      const all = before.items.concat(group.items);
      const left = (before.left * before.items.length + (group.left - before.width) * group.items.length) / all.length;
      group = { items: all, width: before.width + group.width, left };
    }
    groups.push(group);
  }
  for (let { items, left } of groups) {
    for (const item of items) {
      item.x = left + item.width / 2;
      left += item.width;
    }
  }
}

// Gives the middle of each box's top, the edges as one SVG path, and the bounds.
function layOut(graph) {
  const rows = rowsOf(graph);
  const lastReader = [...rows];
  const byRow = [];
  graph.forEach(({ sources }, k) => {
    (byRow[rows[k]] ??= []).push(k);
    for (const source of sources) lastReader[source] = Math.max(lastReader[source], rows[k]);
  });

  const layout = { places: [], edges: "", left: 0, right: 0, height: byRow.length * BOX.row };
  let above = new Map(); // Where each vertex, or its lane, is in the row before.
  for (let row = 0; row < byRow.length; ++row) {
    const boxes = (byRow[row] ?? []).map((k) => ({ k, sources: graph[k].sources, width: BOX.width + BOX.gap }));
    const lanes = [...above.keys()].filter((k) => lastReader[k] > row).map((k) => ({ k, sources: [k], width: BOX.lane }));
    const items = boxes.concat(lanes);
    for (const item of items) item.wanted = item.sources.reduce((x, s) => x + above.get(s) / item.sources.length, 0);
    // A pull towards the middle keeps a long graph from wandering off.
    const middle = items.reduce((x, item) => x + item.wanted / items.length, 0);
    if (Math.abs(middle) > BOX.width / 2) for (const item of items) item.wanted -= middle / 2;
    spread(items);

    const y = row * BOX.row;
    const from = y - BOX.row + BOX.height;
    for (const { sources, x, width } of items) {
      for (const start of sources.map((source) => above.get(source))) {
        layout.edges += `M${start} ${from}C${start} ${y} ${x} ${from} ${x} ${y}`;
      }
      layout.left = Math.min(layout.left, x - width / 2);
      layout.right = Math.max(layout.right, x + width / 2);
    }
    for (const { x } of lanes) layout.edges += `M${x} ${y}v${BOX.height}`;
    for (const { k, x } of boxes) layout.places[k] = { x, y };
    above = new Map(items.map(({ k, x }) => [k, x]));
  }
  return layout;
}
