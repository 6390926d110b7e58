import { List, byId, inUse, part, setText } from "./dom.js";
import { count, duration, number, precise, sentence } from "./format.js";
import { Plots, drawCurve, drawTrend, noPast, upToDate } from "./plot.js";
import { Output } from "./output.js";

const pageSize = 25;
const states = ["unavailable", "queued", "draining", "waking", "ready", "parked", "asleep"];
const tones = { critical: "bad", warning: "warn" };

export const idOf = (m) => `${m.namespace}/${m.name}`;

const conditions = (m) => Object.entries(m.health ?? {});

function waitInWords({ message, seconds }) {
  return sentence(message) + (seconds >= 1 ? ` (${duration(seconds)} so far)` : "");
}

function servedInWords({ ended, failed, durationSeconds, firstTokenSeconds }) {
  return [
    `${number(ended)} ended in the last minute, ${number(failed)} failed`,
    durationSeconds && `nine in ten took at most ${precise(durationSeconds)}`,
    firstTokenSeconds && `nine streams in ten began within ${precise(firstTokenSeconds)}`,
  ].filter(Boolean).join("; ");
}

function capacityInWords({ inUse, rps, atOnce, limit }) {
  if (!rps) return "No pod has shown a limit";
  const measured = `${number(rps)} req/s a replica, with ${Math.round(atOnce)} at once`;
  if (!inUse) return `${measured}; measured, but not in use`;
  return measured + (limit ? `; each is sent at most ${number(limit)}` : "");
}

// The server decides what needs attention, and in which order.
const unranked = 1e9;
const urgency = (m) => m.attention?.rank ?? unranked + states.indexOf(m.state);
const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(a.model, b.model) || collator.compare(idOf(a), idOf(b));
const orders = {
  attention: (a, b) => urgency(a) - urgency(b),
  name: () => 0,
  rate: (a, b) => (b.requestRate ?? 0) - (a.requestRate ?? 0),
  replicas: (a, b) => b.replicas - a.replicas,
};

// plain drops what does not tell names apart: the case, and the tag that Ollama's clients add.
const plain = (name) => name.toLowerCase().replace(/:latest$/, "");
export const namesOf = (m) => [m.model, m.name, idOf(m), ...(m.aliases ?? []), ...(m.hosts ?? []), m.pathPrefix ?? ""].map(plain);
export const wordsIn = (input) => input.value.split(/\s+/).map(plain).filter(Boolean);
export const fitsWildcard = (m, host) => m.hosts?.some((pattern) => pattern.startsWith("*.") && host.endsWith(pattern.slice(1)));

function matcher() {
  const words = wordsIn(byId("filter"));
  const state = byId("state").value;
  return (m) => {
    if (state && !(state === "attention" ? m.attention : m.state === state)) return false;
    if (words.length === 0) return true;
    const text = [...namesOf(m), m.pool, stateOf(m), m.wait?.cause, m.wait?.message, m.attention?.symptom].join(" ").toLowerCase();
    return words.every((word) => text.includes(word) || fitsWildcard(m, word));
  };
}

// exactFirst keeps "model-1" from being lost among the hundred names that start like it.
function exactFirst(models) {
  const name = plain(byId("filter").value.trim());
  const exact = new Set(name ? models.filter((m) => namesOf(m).includes(name)) : []);
  return [...exact, ...models.filter((m) => !exact.has(m))];
}

// facts returns [label, text, tone] for all that is known of a model.
function facts(m, past) {
  const { holdSeconds, ended, failed } = m.outcomes ?? {};
  const { firstTokenSeconds, perTokenSeconds } = m.latency ?? {};
  const failure = m.lastFailure;
  const waitTone = tones[m.attention?.level];
  return [
    ["Error", m.error, "bad"],
    ["Wait", m.wait && `${waitInWords(m.wait)} [${m.wait.cause}]`, waitTone],
    ["Detail", m.wait?.detail, waitTone],
    ["Last failure", failure && `${sentence(failure.message)}, at ${new Date(failure.at).toLocaleString()}`, "bad"],
    ["Cause", failure?.cause, "output"],
    ["Failures", m.failures > 1 && number(m.failures)],
    ["What to do", m.wait?.advice !== m.attention?.advice && m.wait?.advice?.replaceAll("`", "")],
    ...(m.warnings ?? []).map((text) => ["Warning", text, "warn"]),
    ["Reason", m.reason !== m.wait?.message && sentence(m.reason ?? "")],
    ...conditions(m).map(([name, c]) => [sentence(name), c.ok ? "OK" : c.detail, c.ok ? "" : "warn"]),
    ["Object", idOf(m)],
    ["Aliases", m.aliases?.join(", ")],
    ["Hosts", m.hosts?.join(", ")],
    ["Path prefix", m.pathPrefix],
    ["Pool", m.pool],
    ["Replicas", `${m.readyReplicas} ready of ${Math.max(m.replicas, m.readyReplicas)}; ${m.minReplicasOnWake} to ${m.maxReplicas} when awake`],
    ["Requests", `${number(m.inFlight)} in flight, ${number(m.held)} held` + (holdSeconds ? `, the oldest for ${precise(holdSeconds)}` : "")],
    ["Last minute", ended && `${number(ended)} ended, ${number(failed)} failed`],
    ["Usual load", m.usualLoadSeconds && precise(m.usualLoadSeconds)],
    ["Usual unpark", m.usualUnparkSeconds && precise(m.usualUnparkSeconds)],
    ["First token", firstTokenSeconds && `Nine in ten within ${precise(firstTokenSeconds)}`],
    ["Each token", perTokenSeconds && `Nine in ten within ${number(1000 * perTokenSeconds)} ms`],
    ["Share", m.trafficShare !== undefined && `${number(100 * m.trafficShare)}% of the model’s requests`],
    ["On its pods", m.served && servedInWords(m.served)],
    ["Batch work", m.batch && `${number(m.batch.inFlight)} in flight, ${number(m.batch.held)} held`],
    ["Capacity", m.capacity && capacityInWords(m.capacity)],
    ["Replica-hours", past && number(past.replicaHours)],
  ].filter(([, text]) => text);
}

// Models is the table. It shows one page, so its cost does not grow with the catalog.
export class Models {
  list = new List(byId("models"), "model");
  details = new WeakMap(); // By row, once it has been opened.
  page = 0;
  shown = [];

  // onChange is called when the reader asks for something else.
  constructor(onChange) {
    const turnTo = (page) => {
      this.page = page;
      onChange();
    };
    for (const id of ["filter", "state", "sort"]) byId(id).oninput = () => turnTo(0);
    byId("previous").onclick = () => turnTo(this.page - 1);
    byId("next").onclick = () => turnTo(this.page + 1);
    byId("models").onclick = ({ target }) => {
      const row = target.closest(".summary")?.parentNode;
      if (!row || (!target.closest("button") && !getSelection().isCollapsed)) return;
      const detail = row.querySelector(".detail");
      detail.hidden = !detail.hidden;
      row.querySelector("button").setAttribute("aria-expanded", !detail.hidden);
      row.querySelector("button").focus({ preventScroll: true });
      onChange();
    };
  }

  // choose picks the rows.
  choose({ models, notReady, started }) {
    this.started = started;
    const order = orders[byId("sort").value];
    const matches = exactFirst(models.filter(matcher()).sort((a, b) => order(a, b) || byName(a, b)));
    const pages = Math.max(Math.ceil(matches.length / pageSize), 1);
    this.page = Math.min(Math.max(this.page, 0), pages - 1);
    const first = this.page * pageSize;
    this.shown = matches.slice(first, first + pageSize);

    const range = pages > 1 ? `${number(first + 1)} to ${number(first + this.shown.length)} of ` : "";
    const words = models.length === 0 ? (notReady ? "No models are loaded." : "No models yet. A ScaledObject whose trigger names Rouse adds one.")
      : matches.length === 0 ? "No model matches."
      : range + count(matches.length, "model");
    setText(byId("count"), words);
    for (const [id, end] of [["previous", 0], ["next", pages - 1]]) {
      byId(id).hidden = pages === 1;
      byId(id).setAttribute("aria-disabled", this.page === end); // A disabled button would lose the focus.
    }

    // A row stays for as long as it is being read, wherever it now belongs.
    const [held] = [...this.list.nodes].find(([, row]) => inUse(row)) ?? [];
    if (held && !this.shown.some((m) => idOf(m) === held)) this.shown.push(...models.filter((m) => idOf(m) === held));
  }

  draw(history, view, partial) {
    setText(byId("models").querySelector("th.replicas"), partial ? "Ready" : "Ready / desired");
    this.list.show(this.shown, idOf, (row, m) => {
      // An object that was asked for and is absent has never been used. Of any other, nothing is known.
      const past = history?.ids.has(idOf(m)) ? upToDate(history.objects[idOf(m)] ?? noPast, m, view) : undefined;
      fillSummary(row, m);
      drawTrend(row.querySelector(".trend svg"), past, view);
      if (!row.querySelector(".detail").hidden) this.fillDetail(row, m, past, view, partial);
    });
  }

  fillDetail(row, m, past, view, partial) {
    if (!this.details.has(row)) {
      this.details.set(row, {
        plots: new Plots(part(row, "plots")),
        list: new List(part(row, "facts"), "fact"),
        output: new Output(part(row, "output")),
      });
    }
    const { plots, list, output } = this.details.get(row);
    output.update(m, this.started);
    plots.draw(past, view, partial);
    drawCurve(part(row, "curve"), m.capacity);
    list.show(facts(m, past), ([label, text]) => (label === "Warning" ? label + text : label), (node, [label, text, tone]) => {
      setText(node.firstChild, label);
      setText(node.lastChild, text);
      node.lastChild.className = tone ?? "";
    });
  }
}

// A model whose command has failed is tried again by the next request, and so is asleep in name.
const isFailing = (m) => m.failure && m.state === "asleep";
const stateOf = (m) => (isFailing(m) ? "failing" : m.state);

function fillSummary(row, m) {
  const tone = tones[m.attention?.level] ?? "";
  const cells = {
    model: m.model || m.name,
    where: (m.name === m.model ? m.namespace : idOf(m)) + (m.pool ? ` · pool ${m.pool}` : ""),
    state: sentence(stateOf(m)),
    replicas: m.readyReplicas + (m.desiredReplicas === undefined ? "" : ` / ${m.desiredReplicas}`),
    rate: m.requestRate === undefined ? "–" : number(m.requestRate),
    held: number(m.held),
    why: m.attention ? sentence(m.attention.message) : m.wait ? waitInWords(m.wait) : sentence(m.reason ?? ""),
    advice: m.attention?.advice.replaceAll("`", "") ?? "",
  };
  for (const [name, text] of Object.entries(cells)) setText(part(row, name), text);
  row.dataset.state = part(row, "state").dataset.state = isFailing(m) ? "unavailable" : m.state;
  part(row, "why").className = tone;
  part(row, "state").className = `state ${tone}`;
  part(row, "held").classList.toggle("none", m.held === 0);
}
