import { List, byId, part, setText } from "./dom.js";
import { compact, count, number } from "./format.js";
import { fitsWildcard, namesOf, wordsIn } from "./models.js";

const maxRows = 15;
const list = new List(byId("token-rows"), "token-row");

const figures = ["input", "output", "cached", "answers", "withoutUsage"];
const sumOf = (rows) => Object.fromEntries(figures.map((name) => [name, rows.reduce((n, row) => n + row[name], 0)]));
const cachedShare = ({ cached, input }) => (input ? `${Math.round((100 * cached) / input)}%` : "–");

// drawTokens takes each model once, not once for each variant.
export function drawTokens(models) {
  const all = models.flatMap((m) => (m.tokens ?? []).map((t) => ({ ...t, owner: m, model: m.model, namespace: m.namespace })));
  const total = sumOf(all);
  setText(byId("all-tokens"), compact(total.input + total.output));
  setText(byId("cached"), total.input ? `${cachedShare(total)} of input cached` : "");
  setText(byId("uncounted"), total.withoutUsage ? `leaves out ${count(total.withoutUsage, "answer")}` : "");

  const words = wordsIn(byId("token-filter"));
  const matches = all.filter((t) => {
    const text = [`${t.namespace}/${t.model}`, t.tenant, ...namesOf(t.owner)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word) || fitsWildcard(t.owner, word));
  });
  matches.sort((a, b) => b.input + b.output - a.input - a.output);
  byId("tokens").hidden = matches.length === 0;
  list.show(matches.slice(0, maxRows), (t) => JSON.stringify([t.namespace, t.model, t.tenant]), (row, t) => {
    for (const name of ["model", "namespace", "tenant"]) setText(part(row, name), t[name]);
    fillFigures(row, t);
  });
  byId("token-sum").hidden = matches.length < 2;
  setText(part(byId("token-sum"), "rows"), `All ${number(matches.length)}` + (matches.length > maxRows ? `, of which the largest ${maxRows} are shown` : ""));
  fillFigures(byId("token-sum"), sumOf(matches));
  setText(byId("token-note"), all.length === 0 ? "No answers yet." : matches.length === 0 ? "No model or tenant matches."
    : "Since each activator started. An answer without usage is missing from these sums, in whole or in part.");
}

function fillFigures(row, t) {
  const cells = { input: number(t.input), output: number(t.output), cached: cachedShare(t), without: `${number(t.withoutUsage)} of ${number(t.answers)}` };
  for (const [name, text] of Object.entries(cells)) setText(part(row, name), text);
  part(row, "without").classList.toggle("warn", t.withoutUsage > 0);
}
