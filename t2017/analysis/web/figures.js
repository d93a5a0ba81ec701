// What both pages draw with. Text enters the document only as text nodes, never as markup.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const FONT = "Helvetica, Arial, sans-serif";
const INK = "#1c2330", SOFT = "#5d6675", LINE = "#dde1e7", BLUE = "#1f56a3", RED = "#c8452f";
const KIND_NAMES = { encoder: "Encoder", decoder: "Decoder", cross: "Cross-attention" };

const range = (count) => [...Array(count).keys()];
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
const signed = (x, digits = 0) => (x > 0 ? "+" : x < 0 ? "−" : "") + Math.abs(x).toFixed(digits);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const text = (x, y, content, attributes = {}) =>
  shape("text", { x, y, "dominant-baseline": "central", ...attributes }, content);
const show = (node, ...children) => { node.replaceChildren(); fill(node, {}, children); };

// Styles are attributes, so that a saved figure looks the same outside the page.
function drawing(width, height, ...children) {
  const style = { "font-family": FONT, "font-size": 13, fill: INK };
  const frame = { width, height, viewBox: `0 0 ${width} ${height}`, ...style };
  return shape("svg", frame, shape("rect", { width, height, fill: "white" }), children);
}

function pressable(label, pressed, action, ...children) {
  const keydown = (event) => event.key === "Enter" && action();
  const role = { role: "button", tabindex: 0, "aria-label": label, "aria-pressed": pressed };
  return shape("g", { ...role, click: action, keydown }, children);
}

const ruler = document.createElement("canvas").getContext("2d");
function widthOf(labels, size = 13) {
  ruler.font = `${size}px ${FONT}`;
  return Math.ceil(Math.max(0, ...labels.map((label) => ruler.measureText(label).width)));
}

function unpack(base64) {
  const bytes = atob(base64), weights = new Float32Array(bytes.length / 2);
  return weights.map((_, i) => (bytes.charCodeAt(2 * i) + 256 * bytes.charCodeAt(2 * i + 1)) / 65535);
}

// From white at 0, through blue, to navy at 1.
function shade(weight) {
  const stops = [[247, 249, 252], [140, 180, 224], [49, 112, 187], [14, 42, 92]];
  const at = Math.min(0.9999, Math.max(0, weight)) * 3, low = Math.floor(at);
  return stops[low].map((x, i) => Math.round(x + (stops[low + 1][i] - x) * (at - low)));
}
const colour = (weight) => `rgb(${shade(weight)})`;

function bitmap(weights, columns, attributes) {
  const canvas = html("canvas", { width: columns, height: weights.length / columns });
  const pixels = new ImageData(canvas.width, canvas.height);
  weights.forEach((weight, i) => pixels.data.set([...shade(weight), 255], 4 * i));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const sharp = { preserveAspectRatio: "none", style: "image-rendering: pixelated" };
  return shape("image", { href: canvas.toDataURL(), ...sharp, ...attributes });
}

function scale(x, y, low, high) {
  const steps = Float32Array.from(range(64), (i) => i / 63), small = { "font-size": 11, fill: SOFT };
  return [
    text(x + 16, y + 4, low, { ...small, "text-anchor": "end" }),
    bitmap(steps, 64, { x: x + 21, y, width: 90, height: 8 }),
    text(x + 116, y + 4, high, small),
  ];
}

// A row for each query and a column for each key. `marked` cells get a frame.
function heatMap({ title, queries, keys, weights, marked = [], markColour, side = 440 }) {
  const cell = Math.max(15, Math.min(30, Math.floor(side / Math.max(queries.length, keys.length))));
  const slant = Math.ceil(widthOf(keys) * 0.87), left = widthOf(queries) + 12, top = slant + 44;
  const box = (q, k) => ({ x: left + k * cell, y: top + q * cell, width: cell, height: cell });
  const right = left + keys.length * cell, bottom = top + queries.length * cell;
  const cells = queries.map((query, q) => keys.map((key, k) => {
    const weight = weights[q * keys.length + k], tip = `${query} → ${key}: ${weight.toFixed(3)}`;
    return weight > 0.005 && shape("rect", { ...box(q, k), fill: colour(weight) }, shape("title", {}, tip));
  }));
  return drawing(
    Math.max(right + slant / 2 + 8, left + 140, widthOf([title], 14) * 1.1), bottom + 28,
    text(0, 12, title, { "font-weight": "bold", "font-size": 14 }),
    shape("rect", { x: left, y: top, width: right - left, height: bottom - top, fill: colour(0) }),
    shape("g", { "shape-rendering": "crispEdges" }, cells),
    marked.map(([q, k]) => shape("rect", { ...box(q, k), fill: "none", stroke: markColour, "stroke-width": 2 })),
    queries.map((query, q) => text(left - 6, top + (q + 0.5) * cell, query, { "text-anchor": "end" })),
    keys.map((key, k) =>
      text(0, 0, key, { transform: `translate(${left + (k + 0.5) * cell} ${top - 6}) rotate(-60)` })),
    scale(left - 10, bottom + 10, "0", "1"),
  );
}

// Queries on the left and keys on the right. Pointing at a query shows its lines alone.
function lineView({ title, queries, keys, weights }) {
  const left = widthOf(queries) + 14, right = left + 220, y = (i) => 44 + 21 * i;
  const bundles = queries.map((_, q) => shape("g", { class: "lines" }, keys.map((_, k) => {
    const weight = weights[q * keys.length + k];
    const ends = { x1: left, y1: y(q), x2: right, y2: y(k), "stroke-width": 1 + 2.5 * weight };
    return weight > 0.02 && shape("line", { ...ends, stroke: BLUE, "stroke-opacity": weight });
  })));
  const only = (q) => bundles.forEach((lines, i) => lines.setAttribute("opacity", (q ?? i) === i ? 1 : 0.06));
  return drawing(
    Math.max(right + widthOf(keys) + 14, widthOf([title], 14) * 1.1), y(Math.max(queries.length, keys.length)),
    text(0, 12, title, { "font-weight": "bold", "font-size": 14 }),
    bundles,
    queries.map((query, q) => text(left - 8, y(q), query, {
      "text-anchor": "end", cursor: "default", pointerenter: () => only(q), pointerleave: () => only(null),
    })),
    keys.map((key, k) => text(right + 8, y(k), key)),
  );
}

function download(blob, name) {
  const link = html("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

function markup(svg) { // XML has no way to write control characters.
  return new XMLSerializer().serializeToString(svg).replace(/[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
}

async function savePng(svg, name) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(markup(svg))}` });
  await image.decode();
  const zoom = Math.min(3, 8000 / Math.max(image.width, image.height));
  const canvas = html("canvas", { width: Math.round(image.width * zoom), height: Math.round(image.height * zoom) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, `${name}.png`));
}

// A drawing with buttons that save it. It shrinks to fit while it stays legible, and then scrolls.
function figure(name, svg) {
  const holder = html("div", {}, html("div", { style: `min-width: ${0.5 * svg.getAttribute("width")}px` }, svg));
  const current = () => holder.querySelector("svg");
  const saveSvg = () => download(new Blob([markup(current())], { type: "image/svg+xml" }), `${name}.svg`);
  return html("figure", { "data-name": name }, holder, html("figcaption", {},
    html("button", { click: () => savePng(current(), name) }, "PNG"),
    html("button", { click: saveSvg }, "SVG")));
}

function choice(names, chosen, choose) {
  return html("span", { class: "choice" }, Object.entries(names).map(([value, name]) =>
    html("button", { "aria-pressed": value === chosen, click: () => choose(value) }, name)));
}

const bar = (share) => html("div", { class: "bar" }, html("div", { style: `width: ${100 * Math.max(0, share)}%` }));

function table(header, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", header), rows.map((cells) => row("td", cells)));
}

// A part of the page that `draw(state, set)` fills, and fills again when `set` changes its state.
function section(id, state, draw) {
  const node = html("section", { id });
  const set = (changes) => show(node, draw(Object.assign(state, changes), set));
  document.querySelector("main").append(node);
  set({});
}

// On a narrow screen, what a click opens lies below the fold.
const reveal = (id) => innerWidth <= 900 && document.getElementById(id).scrollIntoView();
