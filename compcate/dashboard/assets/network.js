// Streamlit calls this on every change of the data. The view (zoom, position) survives while the nodes stay in place.
const MARGIN = 14;
const TOOLS_HEIGHT = 22;
const LARGEST_SCALE = 1.15;
const LEAST_HEIGHT = 220;
const PHONE = 640;

// Drawings are laid out for a laptop, and grow on a projector.
const enlargement = () => Math.min(Math.max(window.innerWidth / 1440, 1), 1.35);

function fit(frame) {
  const { network } = frame;
  if (!network) return; // it left the page before this frame
  network.redraw(); // labels have no size until they are drawn
  const boxes = frame.ids.map((id) => network.getBoundingBox(id));
  if (!boxes.length) return;
  const edge = (side, pick) => boxes.reduce((found, box) => pick(found, box[side]), boxes[0][side]);
  const [left, top] = [edge("left", Math.min), edge("top", Math.min)];
  const [right, bottom] = [edge("right", Math.max), edge("bottom", Math.max)];
  const scale = Math.min(
    (frame.clientWidth - 2 * MARGIN) / (right - left),
    (frame.clientHeight - 2 * MARGIN - TOOLS_HEIGHT) / (bottom - top),
    LARGEST_SCALE * enlargement(),
  );
  const position = { x: (left + right) / 2, y: (top + bottom) / 2 };
  if (scale > 0) network.moveTo({ position, scale, offset: { x: 0, y: TOOLS_HEIGHT / 2 } });
}

function save(frame) {
  const source = frame.querySelector("canvas");
  const copy = Object.assign(document.createElement("canvas"), { width: source.width, height: source.height });
  const context = copy.getContext("2d");
  context.fillStyle = getComputedStyle(frame).backgroundColor;
  context.fillRect(0, 0, copy.width, copy.height);
  context.drawImage(source, 0, 0);
  Object.assign(document.createElement("a"), { href: copy.toDataURL(), download: `${frame.data.name}.png` }).click();
}

function outlineSelected(frame, context) {
  if (!frame.ids.includes(frame.selected)) return;
  const { x, y, shape } = frame.network.body.nodes[frame.selected];
  const scale = frame.network.getScale();
  const [width, height] = [shape.width + 9 / scale, shape.height + 9 / scale];
  context.strokeStyle = getComputedStyle(frame).color;
  context.lineWidth = 2.5 / scale;
  context.beginPath();
  context.roundRect(x - width / 2, y - height / 2, width, height, 9 / scale);
  context.stroke();
}

function create(frame) {
  const network = (frame.network = new vis.Network(frame.querySelector(".canvas"), {}, {}));
  frame.ids = [];
  frame.querySelector(".vis-network").removeAttribute("tabindex");
  const choose = (node) => {
    if (node === undefined || !frame.data.clickable) return;
    frame.selected = node;
    network.redraw();
    frame.send("clicked", node);
  };
  network.on("click", ({ nodes }) => choose(nodes[0]));
  frame.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || !frame.data.clickable) return;
    event.preventDefault();
    choose(frame.ids.at((frame.ids.indexOf(frame.selected) + step) % frame.ids.length));
  };
  network.on("hoverNode", () => (frame.style.cursor = frame.data.clickable ? "pointer" : ""));
  network.on("blurNode", () => (frame.style.cursor = ""));
  network.on("afterDrawing", (context) => outlineSelected(frame, context));
  network.on("stabilizationIterationsDone", () => fit(frame));
  network.on("resize", () => requestAnimationFrame(() => fit(frame)));
  // A plain wheel scrolls the page.
  frame.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
  const zoom = (factor) => network.moveTo({ scale: network.getScale() * factor });
  const actions = { in: () => zoom(1.5), out: () => zoom(1 / 1.5), fit: () => fit(frame), save: () => save(frame) };
  for (const button of frame.querySelectorAll("button")) button.onclick = actions[button.dataset.action];
  // A change of theme does not run the page again, so it has to be noticed here.
  const timer = setInterval(() => {
    if (frame.isConnected) return size(frame), draw(frame);
    clearInterval(timer);
    network.destroy();
    frame.network = frame.drawn = frame.layout = undefined;
  }, 1000);
}

function size(frame) {
  const top = frame.getBoundingClientRect().top + (document.querySelector('[data-testid="stMain"]')?.scrollTop ?? 0);
  const room = frame.data.onScreen && innerWidth > PHONE ? Math.max(innerHeight - top - 8, LEAST_HEIGHT) : Infinity;
  frame.style.height = `${Math.round(Math.min(frame.data.height * enlargement(), room))}px`;
}

function draw(frame) {
  if (!frame.network) create(frame);
  const { network, data } = frame;
  const style = getComputedStyle(frame);
  if (frame.drawn === style.color + data.drawing) return;
  frame.drawn = style.color + data.drawing;
  const { nodes, edges, options } = JSON.parse(data.drawing);
  delete options.configure;
  network.setOptions({
    nodes: { font: { color: style.color, face: style.fontFamily }, chosen: false },
    edges: { font: { color: style.color, strokeColor: style.backgroundColor }, chosen: false },
    layout: { randomSeed: 1 },
  });
  network.setOptions(options);
  network.setOptions({ interaction: { hover: true, tooltipDelay: 120 } });
  if (!options.edges?.color?.color) network.setOptions({ edges: { color: { color: "#8793a3", inherit: false } } });
  const view = { position: network.getViewPosition(), scale: network.getScale() };
  const layout = JSON.stringify([data.height, nodes.map(({ id, x, y }) => [id, x, y])]);
  frame.ids = nodes.map(({ id }) => id);
  network.setData({ nodes, edges });
  if (layout === frame.layout) network.moveTo(view);
  else fit(frame);
  frame.layout = layout;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const frame = parentElement.querySelector(".frame");
  Object.assign(frame, { data, selected: data.selected, send: setTriggerValue });
  frame.tabIndex = data.clickable ? 0 : -1;
  frame.ariaLabel = data.clickable ? "A tree. The arrow keys choose a component." : "A diagram";
  size(frame);
  requestAnimationFrame(() => size(frame));
  const show = () => {
    draw(frame);
    frame.network.redraw();
  };
  if (globalThis.vis?.Network) show();
  else window.addEventListener("vis-loaded", show, { once: true });
}
