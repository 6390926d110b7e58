import { List, byId, part, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { duration, number, precise, sentence } from "./format.js";
import { Models, idOf } from "./models.js";
import { Plots, upToDate } from "./plot.js";
import { drawPools } from "./pools.js";
import { drawTenants } from "./tenants.js";
import { drawTokens } from "./tokens.js";

const total = new Plots(byId("total"));
const warnings = new List(byId("warnings"), "warning");
const wakes = new List(byId("wakes"), "wake");
const feed = new Feed({ wanted: () => models.shown.map(idOf), onData: draw, onLink: showLink });
const models = new Models(() => {
  draw();
  feed.loadHistory();
});

// links has the label, the colour and the notice for each state of the feed.
const links = {
  connecting: () => ["Connecting", "asleep"],
  live: () => ["Live", "ready"],
  paused: () => ["Paused", "asleep"],
  late: () => ["No answer", "waking", "Rouse is slow to answer."],
  unready: () => ["Not ready", "waking", `This process is not ready (${feed.status.notReady}), so what it says may be incomplete.`],
  lost: () => ["No connection", "unavailable", `Rouse cannot be reached (${feed.error.message}). Trying again.`],
};

function showLink() {
  const link = feed.link;
  const [label, state, notice] = links[link]();
  const age = feed.heard && link !== "unready" ? ` What you see is from ${new Date(feed.heard).toLocaleTimeString()}.` : "";
  document.body.classList.toggle("stale", link !== "live");
  byId("link").dataset.state = state;
  setText(byId("link"), label);
  byId("lost").hidden = !notice;
  setText(byId("lost"), notice ? notice + age : "");
  const marked = feed.status?.models.filter((m) => m.attention).length;
  const title = link !== "live" ? `${label} · Rouse` : marked ? `(${marked}) Rouse` : "Rouse";
  if (document.title !== title) document.title = title;
}

function draw() {
  const { status, history } = feed;
  const partial = Boolean(status.partial);
  const view = history && viewOf(history);
  const names = new Map(status.models.map((m) => [idOf(m), m.name === m.model ? m.name : idOf(m)]));
  const nameOf = (id) => names.get(id) ?? id;

  document.querySelector("main").hidden = false;
  byId("partial").hidden = !partial;
  byId("no-history").hidden = !feed.historyError;
  setText(byId("no-history"), feed.historyError ? `The history could not be loaded (${feed.historyError.message}). Trying again.` : "");
  byId("restarted").hidden = !(feed.restarted && history?.now < Number(byId("range").value));
  setText(byId("version"), status.version);
  warnings.show(status.warnings ?? [], (text) => text, (node, text) => setText(node, sentence(text)));
  drawTiles(status, history);
  const now = { readyReplicas: sum(status.models, (m) => m.readyReplicas), desiredReplicas: sum(status.models, (m) => m.desiredReplicas) };
  total.draw(history && upToDate(history.total, now, view), view, partial);
  models.choose(status);
  models.draw(history, view, partial);
  drawTenants(distinctOf(status.models.filter((m) => m.usage)), partial);
  drawTokens(distinctOf(status.models.filter((m) => m.tokens)));
  drawPools(status.pools, nameOf);
  drawWakes(history, nameOf);
}

function viewOf({ now, gaps }) {
  // A young process has little past, which then gets the whole width.
  const span = Math.min(Number(byId("range").value), 30 * Math.max(Math.ceil(now / 30), 1));
  return { from: now - span, to: now, gaps };
}

const sum = (list, of) => list.reduce((n, m) => n + (of(m) ?? 0), 0);

// Variants each show the requests of the model that they share.
const distinctOf = (all) => [...new Map(all.map((m) => [`${m.namespace}/${m.model}`, m])).values()];

function drawTiles({ models: all, partial }, history) {
  const distinct = distinctOf(all);
  const troubled = all.filter((m) => m.attention).length;
  const parked = all.filter((m) => m.state === "parked").length;
  const tiles = {
    "ready-models": number(all.filter((m) => m.state === "ready").length),
    "all-models": `of ${number(all.length)}` + (troubled ? `; ${number(troubled)} to look at` : ""),
    held: number(sum(distinct, (m) => m.held)),
    "in-flight": `and ${number(sum(distinct, (m) => m.inFlight))} in flight`,
    ready: number(sum(all, (m) => m.readyReplicas)),
    desired: partial ? "as seen from here" : `of ${number(sum(all, (m) => m.desiredReplicas))} desired` + (parked ? `; ${number(parked)} parked` : ""),
    hours: history ? number(history.total.replicaHours) : "–",
    uptime: history ? `in ${duration(history.now)}` : "",
    saved: history ? number(history.savedGPUHours ?? 0) : "–",
    "saved-span": history ? `in ${duration(history.now)}, against staying up` : "",
  };
  for (const [id, text] of Object.entries(tiles)) setText(byId(id), text);
  byId("all-models").classList.toggle("warn", troubled > 0);
}

const outcomes = {
  waking: ["waking", "Waking for"],
  woke: ["ready", "Ready in"],
  unparked: ["parked", "Unparked in"],
  failed: ["unavailable", "Failed after"],
};

function drawWakes(history, nameOf) {
  const all = history?.wakes ?? [];
  setText(byId("no-wakes"), history ? "None since this process started." : "Not loaded.");
  byId("no-wakes").hidden = all.length > 0;
  byId("wakes").hidden = all.length === 0;
  wakes.show(all, (w) => `${w.started} ${w.object}`, (node, w) => {
    const [state, words] = outcomes[w.outcome];
    setText(part(node, "name"), nameOf(w.object));
    part(node, "name").title = w.object;
    part(node, "took").dataset.state = state;
    setText(part(node, "took"), `${words} ${precise(w.seconds)}`);
    setText(part(node, "when"), `${duration(history.now - w.started)} ago`);
  });
}

byId("range").oninput = byId("token-filter").oninput = () => feed.status && draw();
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target.type === "search" || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  byId("filter").focus();
};
feed.start();
