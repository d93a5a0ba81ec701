// The report of `t2017 heads`.

const ROLES = {
  positional: { name: "positional", colour: "#7b4fb5", ink: "white" },
  syntactic: { name: "syntactic", colour: "#2e9460", ink: "white" },
  rare: { name: "rare words", colour: "#f2c230", ink: INK },
};
const NO_ROLE = { name: "no role found", colour: "#eef0f4", ink: SOFT };
const ORDERS = { relevance: "Relevance", confidence: "Confidence", importance: "Importance" };
const HEADS = DATA.heads.map((head, i) => ({ ...head, labels: DATA.labels[i], examples: DATA.examples[i] }));

const nameOf = (head) => `${head.kind}:${head.layer}:${head.head}`;
const valueOf = (head, order) => order === "importance" ? head[order].toPrecision(2) : head[order].toFixed(2);

function cell(head, x, y, width, height, order, share) {
  const roles = head.roles.length ? head.roles.map((role) => ROLES[role]) : [NO_ROLE], { ink } = roles[0];
  const box = { x, y, width, height, rx: 6 }, labels = head.labels.slice(0, 2);
  if (head.labels.length > 2) labels[1] += " …";
  const [offset, often] = Object.entries(head.offsets).sort((a, b) => b[1] - a[1])[0];
  if (!labels.length && often >= 0.5) labels.push(`${percent(often)} at ${signed(+offset)}`);
  return [
    shape("rect", { ...box, fill: roles[0].colour }),
    roles.slice(1).map((role, i) =>
      shape("circle", { cx: x + 35 + 13 * i, cy: y + 12, r: 5, fill: role.colour, stroke: "white" })),
    text(x + 7, y + 12, head.head, { "font-weight": "bold", fill: head.roles.length ? ink : INK }),
    text(x + width - 7, y + 12, valueOf(head, order), { "text-anchor": "end", "font-size": 11, fill: ink }),
    labels.map((label, i) => text(x + width / 2, y + 34 + 13 * i - 6.5 * (labels.length - 1), label,
      { "text-anchor": "middle", "font-size": 12, fill: ink })),
    shape("rect", { x: x + 7, y: y + height - 7, width: (width - 14) * share, height: 3, fill: ink, opacity: 0.55 }),
    shape("rect", { ...box, class: "frame", fill: "none" }),
  ];
}

// The study's picture: a column for each layer, with its heads in order.
function grid({ kind, order, chosen }, set) {
  const heads = HEADS.filter((head) => head.kind === kind), width = 108, height = 57, left = 26, top = 56;
  const layers = range(1 + Math.max(...heads.map((head) => head.layer))).map((layer) =>
    heads.filter((head) => head.layer === layer).sort((a, b) => b[order] - a[order]));
  const largest = Math.max(...heads.map((head) => head[order])) || 1;
  const bottom = top + (height + 5) * Math.max(...layers.map((layer) => layer.length));
  const legend = [...Object.values(ROLES), NO_ROLE];
  return drawing(
    Math.max(470, left + (width + 5) * layers.length), bottom + 34,
    text(left, 12, `${KIND_NAMES[kind]} heads, by ${order}`, { "font-weight": "bold", "font-size": 16 }),
    text(0, 0, `${order} →`, { transform: `translate(10 ${top}) rotate(-90)`, "text-anchor": "end", fill: SOFT }),
    layers.map((layer, i) => {
      const x = left + i * (width + 5);
      return [
        text(x + width / 2, top - 14, `layer ${i}`, { "text-anchor": "middle", fill: SOFT }),
        layer.map((head, rank) => pressable(nameOf(head), head === chosen,
          () => { set({ chosen: head }); reveal("head"); },
          cell(head, x, top + rank * (height + 5), width, height, order, head[order] / largest))),
      ];
    }),
    legend.map((role, i) => [
      shape("rect", { x: left + 108 * i, y: bottom + 10, width: 14, height: 14, rx: 3, fill: role.colour }),
      text(left + 108 * i + 20, bottom + 17, role.name),
    ]),
  );
}

function offsetChart(head) {
  const share = (test) => Object.entries(head.offsets).reduce((sum, [at, x]) => sum + x * test(+at), 0);
  const bars = [
    ["≤−5", share((at) => at <= -5)],
    ...range(9).map((i) => [signed(i - 4), share((at) => at === i - 4)]),
    ["≥+5", share((at) => at >= 5)],
  ];
  const small = { "text-anchor": "middle", "font-size": 11 };
  return drawing(400, 128, text(0, 10, `Offset of the largest weight, ${nameOf(head)}`, { fill: SOFT }),
    shape("line", { x1: 0, x2: 396, y1: 108, y2: 108, stroke: LINE }),
    bars.map(([label, x], i) => [
      shape("rect", { x: 36 * i + 4, y: 108 - 70 * x, width: 28, height: 70 * x, fill: x >= 0.9 && label === signed(head.offset ?? 99) ? ROLES.positional.colour : BLUE }),
      x >= 0.05 && text(36 * i + 18, 100 - 70 * x, `${Math.round(100 * x)}%`, small),
      text(36 * i + 18, 119, label, { ...small, fill: SOFT }),
    ]));
}

function examplesOf(head, criterion, examples) {
  const heading = { confidence: "Where it is surest", rare: "With the two rarest tokens framed" }[criterion];
  const markColour = criterion === "rare" ? ROLES.rare.colour : RED;
  return [
    html("h3", {}, heading ?? `${criterion}, with the parse's arcs framed`),
    html("div", { class: "pair" }, examples.map((example, i) => figure(
      `${nameOf(head).replaceAll(":", "-")}-${criterion.replace("→", "-")}-${i + 1}`,
      heatMap({ ...example, title: nameOf(head), weights: unpack(example.attention), markColour, side: 300 })))),
  ];
}

function details(head) {
  const number = (value, name) => html("div", {}, html("b", {}, value), name), { ablation, rare } = head;
  const relations = Object.entries(head.syntax).map(([name, accuracy]) => [
    html(head.relations.includes(name) ? "b" : "span", {}, name), bar(accuracy), percent(accuracy),
    `${percent(DATA.baselines[name].accuracy)} at ${signed(DATA.baselines[name].offset)}`,
  ]);
  return html("div", { id: "head" },
    html("h3", { style: "margin-top: 8px" }, `${nameOf(head)} · ${head.labels.join(", ") || NO_ROLE.name}`),
    html("div", { class: "figures" },
      Object.keys(ORDERS).map((order) => number(valueOf(head, order), order)),
      ablation && number(signed(ablation.bleu_change, 2), `BLEU if masked, p = ${ablation.bleu_p.toFixed(3)}`),
      ablation && number(signed(ablation.loss_change, 3), `loss if masked, p = ${ablation.loss_p.toFixed(3)}`)),
    figure(`${nameOf(head).replaceAll(":", "-")}-offsets`, offsetChart(head)),
    relations.length > 0 && table(["Relation", "Accuracy", "", "Baseline"], relations),
    rare && html("p", { style: "margin-top: 12px" },
      `Points at the rarest token for ${percent(rare.rarest)} of tokens, and at one of the two rarest ` +
      `for ${percent(rare.two_rarest)}; by chance it would be ${percent(rare.chance)}.`));
}

function mostTelling(kind) {
  const merit = (head) => Math.sign(head.roles.length) + head.relevance;
  return HEADS.filter((head) => head.kind === kind).sort((a, b) => merit(b) - merit(a))[0];
}

document.title = "What each head does";
const KINDS = Object.fromEntries(HEADS.map(({ kind }) => [kind, KIND_NAMES[kind]]));
section("heads", { kind: HEADS[0].kind, order: "relevance", chosen: mostTelling(HEADS[0].kind) }, (state, set) => [
  html("h1", {}, document.title),
  html("div", { class: "controls" },
    choice(KINDS, state.kind, (kind) => set({ kind, chosen: mostTelling(kind) })),
    choice(ORDERS, state.order, (order) => set({ order }))),
  html("div", { class: "columns lead" },
    figure(`${state.kind}-heads`, grid(state, set)), details(state.chosen)),
  html("h2", {}, `Sentences that show ${nameOf(state.chosen)}`),
  html("p", {}, "Each row attends to the columns. Click another head above to see its sentences."),
  html("div", { id: "examples" },
    Object.entries(state.chosen.examples).map((entry) => examplesOf(state.chosen, ...entry))),
]);

section("method", {}, () => [
  html("h2", {}, "What was measured"),
  html("ul", {}, DATA.notes.map((note) => html("li", {}, note))),
  html("ul", {}, [
    "Relevance is a head's share of its layer's part in the top logit, so it ranks heads within a layer only.",
    "Confidence is the mean of a head's largest weight. The end token is left out here and in the roles.",
    "Importance is the size of the loss's gradient at the head's gate, a token.",
    "A positional head points at one offset for 90% of tokens. A syntactic head beats the commonest " +
      "offset of a relation by 10 points. The rare-word head points at one of the two rarest tokens " +
      "more often than any other head of its kind, and more often than not.",
  ].map((line) => html("li", {}, line))),
]);
