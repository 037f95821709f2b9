// Draws view.json and usage.json (docs/page.md). What they hold only ever becomes text nodes, and
// the content security policy makes the browser refuse markup from a string.

const REFRESH_MS = 3000;
const TYPING_MS = 150;
const PATIENCE_MS = 20000;
const HUES = [255, 170, 70, 305, 355, 125, 215, 30];
const NOISE_PERCENT = 2; // Less than this above a share is no borrowing.

const byId = (id) => document.getElementById(id);
const opened = new Set(); // Nodes whose table is unfolded.
const hues = new Map(); // By namespace.
let view = null;
let usage = new Map(); // By node.
let round = new AbortController();
let timer;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child));
  return made;
}

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
const width = (part, whole) => `${Math.min(100, (100 * part) / whole)}%`;
const fullName = (each) => `${each.namespace}/${each.pod}`;
const role = (tenant) =>
  [tenant.container, tenant.init && "init", tenant.swappable && "swappable"].filter(Boolean).join(", ");
const known = (value) => value !== undefined && value !== null;

function size(mib) {
  if (mib < 1024) return `${mib} MiB`;
  return mib < 2 ** 20 ? `${number(mib / 1024)} GiB` : `${number(mib / 2 ** 20)} TiB`;
}

function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function hueOf(namespace) {
  if (!hues.has(namespace)) hues.set(namespace, HUES[hues.size % HUES.length]);
  return hues.get(namespace);
}

const MEMORY = { name: "memory", key: "memory_mib", show: size };
const COMPUTE = { name: "compute", key: "compute", show: (value) => `${value}%` };

// "3 GiB of 4 GiB", with a dash for what is not known.
function usedOfBooked(tenant, { key, show }) {
  const used = known(tenant.use?.[key]) ? show(tenant.use[key]) : "–";
  return tenant[key] ? `${used} of ${show(tenant[key])}` : `${used}, no limit`;
}

function drawSlice(tenant, measure, whole, faded) {
  const booked = tenant[measure.key];
  const amount = tenant.use?.[measure.key] ?? 0;
  const borrows = measure === COMPUTE && amount > booked + NOISE_PERCENT;
  const used = element("i", borrows ? "used borrowing" : "used");
  used.style.width = width(amount, booked);
  const label = measure === MEMORY && element("span", "", tenant.pod);
  const slice = element("div", faded ? "slice faded" : "slice", used, label);
  slice.style.width = width(booked, whole);
  slice.style.setProperty("--hue", hueOf(tenant.namespace));
  slice.title = [
    `${fullName(tenant)} (${role(tenant)})`,
    `memory: ${usedOfBooked(tenant, MEMORY)}`,
    `compute: ${usedOfBooked(tenant, COMPUTE)}`,
  ].join("\n");
  return slice;
}

function drawBar(card, measure, singlesOut) {
  const tenants = card.tenants.filter((tenant) => tenant[measure.key] > 0);
  // Init containers and swappable pods take turns, so together they can exceed the card.
  const sum = tenants.reduce((total, tenant) => total + tenant[measure.key], 0);
  const whole = Math.max(sum, card.capacity[measure.key]);
  const slices = tenants.map((each) => drawSlice(each, measure, whole, singlesOut && !each.matches));
  const bar = element("div", `bar ${measure.name}`, ...slices);
  const { name, key, show } = measure;
  const used = element("span", "used-amount", known(card.use?.[key]) ? show(card.use[key]) : "–");
  return element("div", "row", name, bar, used, element("span", "", show(card.booked[key])));
}

function drawCard(card, singlesOut) {
  const badge = (applies, text) => applies && element("span", "badge", text);
  const type = card.type.replace(/^(NVIDIA[- ])+/, "");
  const name = element("span", "", `${card.index} · ${type} · ${size(card.capacity.memory_mib)}`);
  name.title = card.uuid;
  const swapping = element("span", "note", `${size(card.swappable_mib)} swappable`);
  const title = element(
    "div", "title", name,
    card.swappable_mib > 0 && swapping,
    badge(!card.healthy, "unhealthy"),
    badge(card.cordoned, "cordoned"),
    badge(card.tenants.some((each) => each.use?.unenforced_processes), "limit not in force"),
  );
  const bars = [MEMORY, COMPUTE].map((measure) => drawBar(card, measure, singlesOut));
  return element("div", "card", title, ...bars);
}

function drawTable(cards) {
  const headings = ["Card", "Container", "Memory", "Compute"];
  const rows = cards.flatMap((card) => card.tenants.map((tenant) => element(
    "tr", tenant.use?.unenforced_processes ? "bad" : "",
    element("td", "", String(card.index)),
    element("td", "wraps", `${fullName(tenant)} (${role(tenant)})`),
    element("td", "", usedOfBooked(tenant, MEMORY)),
    element("td", "", usedOfBooked(tenant, COMPUTE)),
  )));
  const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
  return element("table", "", element("thead", "", head), element("tbody", "", ...rows));
}

function drawDetails(node, cards, slices) {
  const summary = element("summary", "", count(slices, "slice"));
  summary.id = `slices-of-${node.name}`;
  const details = element("details", "", summary, drawTable(cards));
  details.open = opened.has(node.name);
  details.ontoggle = () => (details.open ? opened.add(node.name) : opened.delete(node.name));
  return details;
}

// The node's cards, each with `use` on itself and on its tenants where the agent reports it.
function withUse(node, reported) {
  const key = (uuid, tenant) => `${uuid} ${tenant.uid} ${tenant.container}`;
  const uses = new Map(reported?.tenants?.map((use) => [key(use.uuid, use), use]));
  return node.cards.map((card) => ({
    ...card,
    use: reported?.cards?.find((use) => use.uuid === card.uuid),
    tenants: card.tenants.map((tenant) => ({ ...tenant, use: uses.get(key(card.uuid, tenant)) })),
  }));
}

function drawNode(node) {
  const columns = () => ["used", "booked"].map((text) => element("span", "", text));
  const reported = usage.get(node.name);
  const cards = withUse(node, reported);
  const tenants = cards.flatMap((card) => card.tenants);
  const singlesOut = tenants.some((tenant) => tenant.matches);
  return element(
    "article", "panel node",
    element("div", "row", element("h3", "", node.name), ...cards.length ? columns() : []),
    node.problem && element("p", "note bad", `Closed to new pods: ${node.problem}`),
    reported?.problem && element("p", "note", `Use is unknown: ${reported.problem}`),
    ...cards.map((card) => drawCard(card, singlesOut)),
    tenants.length > 0 && drawDetails(node, cards, tenants.length),
  );
}

function drawWaiting(pod) {
  const asks = pod.asks.map((ask) => {
    const memory = ask.memory_mib ? size(ask.memory_mib) : `${ask.memory_percent}% memory`;
    const compute = ask.compute ? `, ${ask.compute}% compute` : "";
    return element("div", "", `${ask.cards} × ${memory}${compute}`);
  });
  return element(
    "tr", "",
    element("td", "wraps", fullName(pod)),
    element("td", "", ...asks),
    element("td", "", duration(pod.seconds)),
    element("td", "wraps", pod.reason),
  );
}

// With more namespaces than colours, a key would say little.
function drawKey(nodes) {
  const tenants = nodes.flatMap((node) => node.cards).flatMap((card) => card.tenants);
  const names = [...new Set(tenants.map((tenant) => tenant.namespace))].sort();
  return (names.length > HUES.length ? [] : names).map((name) => {
    const swatch = element("i", "used");
    swatch.style.setProperty("--hue", hueOf(name));
    return element("span", "", swatch, name);
  });
}

function drawTotals({ booked, capacity, ...totals }) {
  const tile = (name, figure, note, bad) => element(
    "div", "panel",
    element("dt", "", name),
    element("dd", "figure", figure),
    element("dd", bad ? "note bad" : "note", note),
  );
  const { closed_nodes: closed, unhealthy_cards: unhealthy, waiting } = totals;
  const swappable = totals.swappable_mib ? `, ${size(totals.swappable_mib)} swappable` : "";
  return [
    tile("Nodes", number(totals.nodes), `${closed ? number(closed) : "none"} closed`, closed),
    tile("Cards", number(totals.cards), `${unhealthy ? number(unhealthy) : "none"} unhealthy`, unhealthy),
    tile("Memory booked", percent(booked.memory_mib, capacity.memory_mib),
      `${size(booked.memory_mib)} of ${size(capacity.memory_mib)}${swappable}`),
    tile("Compute booked", percent(booked.compute, capacity.compute),
      `${number(booked.compute / 100)} of ${count(capacity.compute / 100, "card")}`),
    tile("Pods", number(totals.pods), `${waiting ? number(waiting) : "none"} waiting`, waiting),
  ];
}

function draw() {
  const focused = document.activeElement?.id;
  const { totals, matching_nodes: nodes, matching_waiting: waiting } = view;
  byId("totals").replaceChildren(...drawTotals(totals));

  byId("waiting").hidden = waiting === 0;
  const cut = view.waiting.length < waiting ? `the first ${view.waiting.length} of ` : "";
  byId("waiting-count").textContent = cut + count(waiting, "pod");
  byId("waiting-rows").replaceChildren(...view.waiting.map(drawWaiting));

  byId("node-count").textContent =
    nodes < totals.nodes ? `${number(nodes)} of ${number(totals.nodes)}` : "";
  byId("namespaces").replaceChildren(...drawKey(view.nodes));
  byId("pager").hidden = view.pages === 1;
  byId("position").textContent = `${view.page} of ${view.pages}`;
  byId("previous").disabled = view.page === 1;
  byId("next").disabled = view.page === view.pages;
  const none = totals.nodes ? "No node matches the filter." : "No node has registered a card.";
  byId("nodes").replaceChildren(...(nodes ? view.nodes.map(drawNode) : [element("p", "note", none)]));
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function showTrouble(text) {
  byId("trouble").hidden = !text;
  byId("trouble").textContent = text;
  document.body.classList.toggle("stale", Boolean(text));
}

async function load(path, query, signal) {
  const answer = await fetch(`${path}?${new URLSearchParams(query)}`, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// The filter and the page are kept in the address, so that a view can be passed on.
function wanted() {
  const given = new URLSearchParams(location.hash.slice(1));
  const page = Number(given.get("page"));
  return { filter: given.get("filter") ?? "", page: Number.isSafeInteger(page) && page > 0 ? page : 1 };
}

// Bookings are drawn at once, and use when the agents have answered. A hidden tab asks for nothing.
async function refresh() {
  clearTimeout(timer);
  round.abort();
  if (document.hidden) return;
  round = new AbortController();
  const { signal } = round;
  try {
    view = await load("view.json", wanted(), signal);
    showTrouble("");
    draw();
    const nodes = view.nodes.map((node) => node.name).join();
    const answer = await load("usage.json", { nodes }, signal);
    usage = new Map(answer.nodes.map((node) => [node.name, node]));
    draw();
  } catch (error) {
    if (signal.aborted) return;
    showTrouble(`This page is not up to date, and keeps trying: ${error.message}`);
  }
  timer = setTimeout(tick, REFRESH_MS);
}

// Drawing would clear a selection, and take a tooltip away.
function tick() {
  const reading = document.querySelector(".slice:hover") ||
    (document.activeElement !== byId("filter") && !getSelection().isCollapsed);
  if (reading) timer = setTimeout(tick, REFRESH_MS);
  else refresh();
}

function go(page, delay) {
  history.replaceState(null, "", `#${new URLSearchParams({ filter: byId("filter").value, page })}`);
  clearTimeout(timer);
  round.abort();
  timer = setTimeout(refresh, delay);
}

function followAddress() {
  byId("filter").value = wanted().filter;
  refresh();
}

byId("filter").oninput = () => go(1, TYPING_MS);
byId("previous").onclick = () => go(view.page - 1, 0);
byId("next").onclick = () => go(view.page + 1, 0);
document.onvisibilitychange = refresh;
window.onhashchange = followAddress;
followAddress();
