import { List, byId, inUse, part, setText } from "./dom.js";
import { count, duration, number, precise, sentence } from "./format.js";
import { Plots, drawTrend, noPast, upToDate } from "./plot.js";

const pageSize = 25;
const states = ["unavailable", "queued", "draining", "waking", "ready", "asleep"];
// These waits end with no one's help, or were asked for.
const routine = new Set(["starting", "pulling_image", "loading", "busy", "waiting_for_pool", "paused"]);

export const idOf = (m) => `${m.namespace}/${m.name}`;

const conditions = (m) => Object.entries(m.health ?? {});

function waitInWords({ message, seconds }) {
  return sentence(message) + (seconds >= 1 ? ` (${duration(seconds)} so far)` : "");
}

// trouble returns the gravest thing that someone should see to, if any.
export function trouble(m) {
  if (m.error) return { tone: "bad", text: m.error };
  if (m.wait && !routine.has(m.wait.cause)) return { tone: "bad", text: waitInWords(m.wait) };
  const text = conditions(m).find(([, c]) => !c.ok)?.[1].detail ?? m.warnings?.[0];
  return text ? { tone: "warn", text } : null;
}

const urgency = (m) => ({ bad: 0, warn: 1 })[trouble(m)?.tone] ?? 2 + states.indexOf(m.state);
const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(a.model, b.model) || collator.compare(idOf(a), idOf(b));
const orders = {
  attention: (a, b) => urgency(a) - urgency(b),
  name: () => 0,
  rate: (a, b) => (b.requestRate ?? 0) - (a.requestRate ?? 0),
  replicas: (a, b) => b.replicas - a.replicas,
};

function matcher() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const state = byId("state").value;
  return (m) => {
    const text = [m.model, idOf(m), m.pool, m.state, m.wait?.cause, m.wait?.message].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && (!state || (state === "attention" ? trouble(m) : m.state === state));
  };
}

// facts returns [label, text, tone] for all that is known of a model.
function facts(m, past) {
  const waitTone = m.wait && !routine.has(m.wait.cause) ? "bad" : "";
  return [
    ["Error", m.error, "bad"],
    ["Wait", m.wait && `${waitInWords(m.wait)} [${m.wait.cause}]`, waitTone],
    ["Detail", m.wait?.detail, waitTone],
    ...(m.warnings ?? []).map((text) => ["Warning", text, "warn"]),
    ["Reason", m.reason !== m.wait?.message && sentence(m.reason ?? "")],
    ...conditions(m).map(([name, c]) => [sentence(name), c.ok ? "OK" : c.detail, c.ok ? "" : "warn"]),
    ["Object", idOf(m)],
    ["Pool", m.pool],
    ["Replicas", `${m.readyReplicas} ready of ${Math.max(m.replicas, m.readyReplicas)}; ${m.minReplicasOnWake} to ${m.maxReplicas} when awake`],
    ["Requests", `${number(m.inFlight)} in flight, ${number(m.held)} held`],
    ["Usual load", m.usualLoadSeconds && precise(m.usualLoadSeconds)],
    ["Capacity seen", m.suggestedCapacityRPS && `${number(m.suggestedCapacityRPS)} req/s for one replica`],
    ["Replica-hours", number(past.replicaHours)],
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

  // choose picks the rows, and returns their ids.
  choose(models) {
    const order = orders[byId("sort").value];
    const matches = models.filter(matcher()).sort((a, b) => order(a, b) || byName(a, b));
    const pages = Math.max(Math.ceil(matches.length / pageSize), 1);
    this.page = Math.min(Math.max(this.page, 0), pages - 1);
    const first = this.page * pageSize;
    this.shown = matches.slice(first, first + pageSize);

    const range = pages > 1 ? `${number(first + 1)} to ${number(first + this.shown.length)} of ` : "";
    const words = models.length === 0 ? "No models yet. A ScaledObject whose trigger names Rouse adds one."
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
    return this.shown.map(idOf);
  }

  draw(pasts, view, partial) {
    setText(byId("models").querySelector("th.replicas"), partial ? "Ready" : "Ready / desired");
    this.list.show(this.shown, idOf, (row, m) => {
      const past = upToDate(pasts[idOf(m)] ?? noPast, m, view);
      fillSummary(row, m);
      drawTrend(row.querySelector(".trend svg"), past, view);
      if (!row.querySelector(".detail").hidden) this.fillDetail(row, m, past, view, partial);
    });
  }

  fillDetail(row, m, past, view, partial) {
    if (!this.details.has(row)) this.details.set(row, { plots: new Plots(part(row, "plots")), list: new List(part(row, "facts"), "fact") });
    const { plots, list } = this.details.get(row);
    plots.draw(past, view, partial);
    list.show(facts(m, past), ([label, text]) => (label === "Warning" ? label + text : label), (node, [label, text, tone]) => {
      setText(node.firstChild, label);
      setText(node.lastChild, text);
      node.lastChild.className = tone ?? "";
    });
  }
}

function fillSummary(row, m) {
  const problem = trouble(m);
  const cells = {
    model: m.model || m.name,
    where: (m.name === m.model ? m.namespace : idOf(m)) + (m.pool ? ` · pool ${m.pool}` : ""),
    state: sentence(m.state),
    replicas: m.readyReplicas + (m.desiredReplicas === undefined ? "" : ` / ${m.desiredReplicas}`),
    rate: m.requestRate === undefined ? "–" : number(m.requestRate),
    held: number(m.held),
    why: problem?.text ?? (m.wait ? waitInWords(m.wait) : sentence(m.reason ?? "")),
  };
  for (const [name, text] of Object.entries(cells)) setText(part(row, name), text);
  row.dataset.state = part(row, "state").dataset.state = m.state;
  part(row, "why").className = problem?.tone ?? "";
  part(row, "held").classList.toggle("faint", m.held === 0);
}
