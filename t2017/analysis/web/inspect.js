// The page of `t2017 inspect`.

const PIECES = DATA.piece.labels;
const unpacked = {};

function mapOf(unit, kind, layer, head) {
  const [queries, keys] = DATA.axes[kind].map((side) => DATA[unit].labels[side]);
  const all = (unpacked[[unit, kind]] ??= unpack(DATA[unit].attention[kind]));
  const size = queries.length * keys.length, start = (layer * DATA.width + head) * size;
  const title = `${KIND_NAMES[kind]}, layer ${layer}, head ${head}`;
  return { title, queries, keys, weights: all.subarray(start, start + size) };
}

function thumbnails({ unit, kind, layer: chosenLayer, head: chosenHead }, set) {
  const size = Math.min(100, Math.max(44, Math.floor(560 / DATA.width) - 6)), step = size + 6, left = 52, top = 46;
  const soft = { fill: SOFT, "font-size": 12 }, layers = DATA.kept[kind];
  return drawing(Math.max(200, left + step * DATA.width), top + step * layers.length,
    text(0, 12, `${KIND_NAMES[kind]}, all heads`, { "font-weight": "bold", "font-size": 14 }),
    range(DATA.width).map((head) =>
      text(left + head * step + size / 2, top - 11, `head ${head}`, { ...soft, "text-anchor": "middle" })),
    layers.map((kept, layer) => [
      text(0, top + layer * step + size / 2, `layer ${layer}`, soft),
      range(DATA.width).map((head) => {
        const box = { x: left + head * step, y: top + layer * step, width: size, height: size };
        if (!kept.includes(head)) {
          return text(box.x + size / 2, box.y + size / 2, "pruned", { fill: "#a5acb8", "font-size": 11, "text-anchor": "middle" });
        }
        const { weights, keys } = mapOf(unit, kind, layer, head);
        return pressable(`${kind}:${layer}:${head}`, layer === chosenLayer && head === chosenHead,
          () => { set({ layer, head }); reveal("opened"); },
          bitmap(weights.map(Math.sqrt), keys.length, box),
          shape("rect", { ...box, class: "frame", fill: "transparent", "fill-opacity": 0, stroke: LINE }));
      }),
    ]));
}

function firstHead(kind) {
  const layer = DATA.kept[kind].findIndex((kept) => kept.length);
  return { kind, layer, head: DATA.kept[kind][layer]?.[0] };
}

function chips(labels, chosen, choose, probabilities) {
  return html("div", { class: "chips" }, labels.map((label, i) => html("button", {
    "aria-pressed": i === chosen,
    click: () => choose(i),
    style: probabilities ? `background: rgb(200 69 47 / ${0.45 * (1 - probabilities[i])})` : "",
  }, label, probabilities && html("small", {}, percent(probabilities[i])))));
}

// The paths on a globe, turned by `yaw` and `pitch`.
function globe({ side, token, yaw, pitch }) {
  const stages = DATA.paths[side].points, radius = 230, centre = 262;
  const project = ([depth, x, y]) => {
    [x, depth] = [x * Math.cos(yaw) + depth * Math.sin(yaw), depth * Math.cos(yaw) - x * Math.sin(yaw)];
    [y, depth] = [y * Math.cos(pitch) + depth * Math.sin(pitch), depth * Math.cos(pitch) - y * Math.sin(pitch)];
    return { x: centre + radius * x, y: centre + 16 - radius * y, near: depth >= 0 };
  };
  const curve = (points, style, behind) => [true, false].map((near) => {
    const seen = points.map(project);
    const d = seen.slice(1).map((to, i) => to.near === near ? `M${seen[i].x} ${seen[i].y}L${to.x} ${to.y}` : "");
    return shape("path", { d: d.join(""), fill: "none", "stroke-linecap": "round", ...style, ...(near ? {} : behind) });
  });
  const arc = (from, to) => range(13).map((i) => {
    const between = from.map((x, axis) => x + ((to[axis] - x) * i) / 12);
    return between.map((x) => x / (Math.hypot(...between) || 1));
  });
  const at = (east, north) => [Math.cos(north) * Math.cos(east), Math.cos(north) * Math.sin(east), Math.sin(north)];
  const turn = range(73).map((i) => (i * Math.PI) / 36), sixth = Math.PI / 6;
  const graticule = [
    ...range(6).map((i) => turn.map((angle) => at(i * sixth, angle))),
    ...range(5).map((i) => turn.map((angle) => at(angle, (i - 2) * sixth))),
  ];
  const taken = [];
  const label = (i, style) => { // Unless it would cover another.
    const { x, y } = project(stages.at(-1)[i]), width = widthOf([PIECES[side][i]]);
    const left = Math.min(x + 7, 2 * centre - width - 4);
    if (taken.some((b) => left < b.left + b.width && b.left < left + width && Math.abs(b.y - y) < 13)) return null;
    taken.push({ left, width, y });
    return text(left, y, PIECES[side][i], { ...style, stroke: "white", "stroke-width": 3, "paint-order": "stroke" });
  };
  const path = (i, stroke, width, opacity) => {
    const points = stages.map((stage) => stage[i]), first = project(points[0]), last = project(points.at(-1));
    return shape("g", { opacity },
      curve(points.slice(1).flatMap((to, j) => arc(points[j], to)), { stroke, "stroke-width": width }, { opacity: 0.3 }),
      width > 2 && points.map(project).map(({ x, y }) => shape("circle", { cx: x, cy: y, r: 3, fill: stroke })),
      shape("circle", { cx: first.x, cy: first.y, r: 2 + width, fill: "white", stroke, "stroke-width": 1.5 }),
      shape("circle", { cx: last.x, cy: last.y, r: 2 + width, fill: stroke }));
  };
  const others = range(PIECES[side].length).filter((i) => i !== token);
  const chosenLabel = label(token, { fill: RED, "font-weight": "bold" });
  return drawing(2 * centre, 2 * centre,
    text(0, 12, "From the embedding ○ to the last layer ●", { "font-weight": "bold", "font-size": 14 }),
    shape("circle", { cx: centre, cy: centre + 16, r: radius, fill: "#fafbfd", stroke: "#c3c9d4" }),
    graticule.map((points) => curve(points, { stroke: LINE }, { opacity: 0 })),
    others.map((i) => path(i, BLUE, 1.2, 0.45)), path(token, RED, 2.6, 1),
    others.map((i) => label(i, { fill: BLUE })), chosenLabel);
}

function turnable(state) {
  const node = figure("paths", globe(state)), holder = node.firstChild.firstChild;
  return fill(holder, {
    style: "cursor: grab; user-select: none; touch-action: pan-y",
    pointerdown: (event) => holder.setPointerCapture(event.pointerId),
    pointermove: (event) => {
      if (!holder.hasPointerCapture(event.pointerId)) return;
      state.yaw += event.movementX / 150;
      state.pitch -= event.movementY / 150;
      show(holder, globe(state));
    },
  }, []).closest("figure");
}

function movement({ side, token }) {
  const stages = DATA.paths[side].degrees, most = 30 * Math.ceil(Math.max(1, ...stages.flat()) / 30);
  const x = (stage) => 50 + (stage * 430) / (stages.length - 1), y = (degrees) => 400 - (360 * degrees) / most;
  const names = ["token", "+pos.", ...range(stages.length - 2)], soft = { fill: SOFT, "font-size": 12 };
  const line = (i, style) => shape("polyline",
    { points: stages.map((degrees, stage) => [x(stage), y(degrees[i])]).join(" "), fill: "none", ...style });
  return drawing(524, 446,
    text(0, 12, `Angle from the embedding: ${PIECES[side][token]}`, { "font-weight": "bold", "font-size": 14 }),
    range(most / 15 + 1).map((i) => [
      shape("line", { x1: 50, x2: 480, y1: y(15 * i), y2: y(15 * i), stroke: LINE }),
      text(42, y(15 * i), `${15 * i}°`, { ...soft, "text-anchor": "end" }),
    ]),
    names.map((name, stage) => text(x(stage), 416, name, { ...soft, "text-anchor": "middle" })),
    text(x((stages.length + 1) / 2), 436, "after layer", { ...soft, "text-anchor": "middle" }),
    PIECES[side].map((_, i) => line(i, { stroke: BLUE, opacity: 0.25 })),
    line(token, { stroke: RED, "stroke-width": 3 }),
    text(487, y(stages.at(-1)[token]), `${stages.at(-1)[token].toFixed(0)}°`, { fill: RED, "font-weight": "bold" }));
}

function positionMap() {
  const cosines = unpack(DATA.similarity).map((x) => 2 * x - 1), count = Math.sqrt(cosines.length);
  const low = Math.floor(10 * cosines.reduce((a, b) => Math.min(a, b), 0.9)) / 10;
  const ticks = range(count).filter((i) => i % (10 * Math.ceil(count / 100)) === 0), soft = { fill: SOFT, "font-size": 12 };
  return drawing(440, 480,
    text(0, 12, "Cosine between position encodings", { "font-weight": "bold", "font-size": 14 }),
    bitmap(cosines.map((x) => (x - low) / (1 - low)), count, { x: 32, y: 48, width: 400, height: 400 }),
    ticks.map((i) => [
      text(32 + (400 * (i + 0.5)) / count, 38, i, { ...soft, "text-anchor": "middle" }),
      text(26, 48 + (400 * (i + 0.5)) / count, i, { ...soft, "text-anchor": "end" }),
    ]),
    scale(36, 460, low.toFixed(1), "1"));
}

document.title = DATA.sentence;
section("top", {}, () => [
  html("h1", { dir: "auto" }, DATA.sentence),
  html("h1", { dir: "auto", class: "translation" }, DATA.translation),
]);

const READING = {
  encoder: "Each source token attends to the source.",
  decoder: "Each token that the decoder reads attends to itself and those before it.",
  cross: "The step that writes each target token attends to the source.",
};
section("attention", { ...firstHead("encoder"), unit: "piece", view: "heat" }, (state, set) => [
  html("h2", {}, "Attention"),
  html("p", {}, `${READING[state.kind]} Click a thumbnail to open it. Thumbnails show the weights' square roots, ` +
    "and a piece that goes on with a word begins with a dot."),
  html("div", { class: "controls" },
    choice(KIND_NAMES, state.kind, (kind) => set(firstHead(kind))),
    choice({ piece: "By piece", word: "By word" }, state.unit, (unit) => set({ unit })),
    choice({ heat: "Heat map", lines: "Lines" }, state.view, (view) => set({ view }))),
  html("div", { class: "columns" },
    figure(`${state.kind}-heads`, thumbnails(state, set)),
    html("div", { id: "opened" }, state.layer >= 0 && figure(`${state.kind}-${state.layer}-${state.head}`,
      (state.view === "heat" ? heatMap : lineView)(mapOf(state.unit, state.kind, state.layer, state.head))))),
]);

const LEAST_SURE = DATA.probabilities.indexOf(Math.min(...DATA.probabilities));
section("output", { token: LEAST_SURE }, ({ token }, set) => [
  html("h2", {}, "Output"),
  html("p", {}, "Each token's probability, given the source and the tokens before it. Click one for its runners-up."),
  chips(PIECES.target, token, (token) => set({ token }), DATA.probabilities),
  table(["Likeliest here", "Probability", ""], DATA.candidates[token].map(([piece, probability]) =>
    [html(piece === PIECES.target[token] ? "b" : "span", {}, piece), bar(probability), percent(probability)])),
]);

const longestPiece = (side) => PIECES[side].reduce((best, x, i, all) => x.length > all[best].length ? i : best, 0);
function facing(side, token = longestPiece(side)) {
  const [depth, x, y] = range(3).map((axis) => DATA.paths[side].points.reduce((sum, stage) => sum + stage[token][axis], 0));
  return { side, token, yaw: -Math.atan2(x, depth), pitch: -Math.atan2(y, Math.hypot(x, depth)) };
}
section("space", facing("source"), (state, set) => [
  html("h2", {}, "Semantic space"),
  html("p", {}, "Click a token for its nearest neighbours among the embeddings, and its path through the layers."),
  html("div", { class: "controls" },
    choice({ source: "Encoder", inputs: "Decoder" }, state.side, (side) => set(facing(side)))),
  chips(PIECES[state.side], state.token, (token) => set(facing(state.side, token))),
  html("div", { class: "pair", id: "neighbours" }, [["dot", "By dot product"], ["cosine", "By cosine"]].map(([measure, name]) =>
    table([name, ""], DATA.neighbours[state.side][measure][state.token].map(([piece, x]) => [piece, x.toFixed(2)])))),
  html("p", { style: "margin-top: 20px" }, "Drag the sphere to turn it. Its three axes hold " +
    `${percent(DATA.paths[state.side].explained)} of the vectors' directions; the angles use every dimension.`),
  html("div", { class: "columns" }, turnable(state), figure("movement", movement(state))),
]);

section("positions", {}, () => [
  html("h2", {}, "Positions"),
  DATA.similarity ? figure("positions", positionMap()) :
    html("p", {}, `This model has ${DATA.positions} positions, which act inside attention. No vector is added to a token.`),
]);
