import { List, byId, part, setText } from "./dom.js";
import { count, duration, number, precise, sentence } from "./format.js";
import { Models, idOf, trouble } from "./models.js";
import { Plots, upToDate } from "./plot.js";

const patience = 10_000;

const total = new Plots(byId("total"));
const warnings = new List(byId("warnings"), "warning");
const pools = new List(byId("pools"), "pool");
const holders = new WeakMap(); // A List for each pool's node.
const wakes = new List(byId("wakes"), "wake");
const models = new Models(onChange);

// These are the last answers, and when they came.
let status, history, heard;
let asked = 0;

async function get(path) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(`it answered ${response.status}`);
  return response.json();
}

async function loadHistory() {
  const turn = ++asked;
  const query = new URLSearchParams(models.choose(status.models).map((id) => ["object", id]));
  const answer = await get(`page/history?${query}`);
  if (turn === asked || !history) history = answer;
  draw();
}

function onChange() {
  loadHistory().catch(() => {}); // The next poll tells of it.
  draw();
}

async function poll() {
  if (!document.hidden) {
    try {
      status = await get("api/v1/models");
      await loadHistory();
      heard = new Date();
      showLink(null);
    } catch (error) {
      showLink(error);
    }
  }
  // A long list costs the server more, so it is asked for less often.
  setTimeout(poll, 1000 + 2 * (status?.models.length ?? 0));
}

function showLink(error) {
  document.body.classList.toggle("stale", Boolean(error));
  byId("lost").hidden = !error;
  byId("link").dataset.state = error ? "unavailable" : "ready";
  setText(byId("link"), error ? "No connection" : "Live");
  if (!error) return;
  const age = heard ? ` What you see is from ${heard.toLocaleTimeString()}.` : "";
  setText(byId("lost"), `Rouse cannot be reached (${error.message}).${age} Trying again.`);
}

function draw() {
  const partial = Boolean(status.partial);
  // A young process has little past, which then gets the whole width.
  const span = Math.min(Number(byId("range").value), 30 * Math.ceil(history.now / 30));
  const view = { from: history.now - span, to: history.now };
  const names = new Map(status.models.map((m) => [idOf(m), m.name === m.model ? m.name : idOf(m)]));
  const nameOf = (id) => names.get(id) ?? id;

  document.querySelector("main").hidden = false;
  byId("partial").hidden = !partial;
  setText(byId("version"), status.version);
  warnings.show(status.warnings ?? [], (text) => text, (node, text) => setText(node, sentence(text)));
  drawTiles(partial);
  const now = { readyReplicas: sum(status.models, (m) => m.readyReplicas), desiredReplicas: sum(status.models, (m) => m.desiredReplicas) };
  total.draw(upToDate(history.total, now, view), view, partial);
  models.draw(history.objects, view, partial);
  drawPools(nameOf);
  drawWakes(nameOf);
}

const sum = (list, of) => list.reduce((n, m) => n + (of(m) ?? 0), 0);

function drawTiles(partial) {
  const all = status.models;
  // Variants each show the requests of the model that they share.
  const distinct = [...new Map(all.map((m) => [`${m.namespace}/${m.model}`, m])).values()];
  const troubled = all.filter(trouble).length;
  const tiles = {
    "ready-models": number(all.filter((m) => m.state === "ready").length),
    "all-models": `of ${number(all.length)}` + (troubled ? `; ${number(troubled)} to look at` : ""),
    held: number(sum(distinct, (m) => m.held)),
    "in-flight": `and ${number(sum(distinct, (m) => m.inFlight))} in flight`,
    ready: number(sum(all, (m) => m.readyReplicas)),
    desired: partial ? "as seen from here" : `of ${number(sum(all, (m) => m.desiredReplicas))} desired`,
    hours: number(history.total.replicaHours),
    uptime: `in ${duration(history.now)}`,
  };
  for (const [id, text] of Object.entries(tiles)) setText(byId(id), text);
  byId("all-models").classList.toggle("warn", troubled > 0);
  document.title = troubled ? `(${troubled}) Rouse` : "Rouse";
}

function drawPools(nameOf) {
  byId("pools-card").hidden = !status.pools;
  pools.show(status.pools ?? [], (pool) => pool.name, (node, pool) => {
    setText(part(node, "name"), pool.name);
    setText(part(node, "use"), `${number(pool.grantedGPUs)} of ${count(pool.gpus, "GPU")} granted`);
    const leaving = pool.holders.filter((h) => h.draining).map((h) => nameOf(h.object));
    setText(part(node, "words"), (leaving.length ? `Giving way: ${leaving.join(", ")}. ` : "") +
      (pool.waiting.length ? `Waiting, the next first: ${pool.waiting.map(nameOf).join(", ")}.` : "No model is waiting."));
    if (!holders.has(node)) holders.set(node, new List(part(node, "holders"), "holder"));
    holders.get(node).show(pool.holders, (h) => h.object, (bar, h) => {
      setText(bar, nameOf(h.object));
      bar.title = `${h.object}: ${count(h.gpus, "GPU")}`;
      bar.style.width = `${(100 * h.gpus) / pool.gpus}%`;
      bar.classList.toggle("draining", Boolean(h.draining));
    });
  });
}

const outcomes = {
  waking: ["waking", "Waking for"],
  woke: ["ready", "Ready in"],
  failed: ["unavailable", "Gave up after"],
};

function drawWakes(nameOf) {
  byId("no-wakes").hidden = history.wakes.length > 0;
  byId("wakes").hidden = history.wakes.length === 0;
  wakes.show(history.wakes, (w) => `${w.started} ${w.object}`, (node, w) => {
    const [state, words] = outcomes[w.outcome];
    setText(part(node, "name"), nameOf(w.object));
    part(node, "name").title = w.object;
    part(node, "took").dataset.state = state;
    setText(part(node, "took"), `${words} ${precise(w.seconds)}`);
    setText(part(node, "when"), `${duration(history.now - w.started)} ago`);
  });
}

byId("range").oninput = () => history && draw();
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("filter") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  byId("filter").focus();
};
poll();
