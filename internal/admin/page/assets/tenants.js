import { List, byId, part, setText } from "./dom.js";
import { compact, number } from "./format.js";

const maxRows = 15;
const idle = "(idle)";
const list = new List(byId("tenant-rows"), "tenant-row");

const nothing = (tenant) => ({ tenant, requests: 0, failed: 0, remote: 0, tokens: 0, gpuSeconds: 0 });

function add(row, more) {
  for (const name of ["requests", "failed", "remote", "tokens", "gpuSeconds"]) row[name] += more[name] ?? 0;
  return row;
}

function byTenant(models) {
  const rows = new Map();
  const addTo = (tenant, more) => rows.set(tenant, add(rows.get(tenant) ?? nothing(tenant), more));
  for (const m of models) {
    for (const usage of m.usage ?? []) addTo(usage.tenant, usage);
    for (const t of m.tokens ?? []) addTo(t.tenant, { tokens: t.input + t.output });
  }
  return [...rows.values()];
}

// drawTenants takes each model once, not once for each variant.
export function drawTenants(models, partial) {
  const all = byTenant(models);
  const gpuSeconds = all.reduce(add, nothing()).gpuSeconds;
  const tenants = all.filter((row) => row.tenant !== idle);
  tenants.sort((a, b) => b.gpuSeconds - a.gpuSeconds || b.requests - a.requests);
  const rest = tenants.splice(maxRows);
  if (rest.length > 0) tenants.push(rest.reduce(add, nothing(`${number(rest.length)} more`)));

  byId("tenants-card").hidden = all.length === 0;
  list.show([...tenants, ...all.filter((row) => row.tenant === idle)], (row) => row.tenant, (node, row) => {
    const isIdle = row.tenant === idle;
    const cells = {
      "tenant-name": isIdle ? "Idle" : row.tenant,
      requests: isIdle ? "" : requestsInWords(row),
      tokens: isIdle ? "" : compact(row.tokens),
      hours: partial ? "" : number(row.gpuSeconds / 3600),
      share: partial || gpuSeconds === 0 ? "" : `${Math.round((100 * row.gpuSeconds) / gpuSeconds)}%`,
    };
    for (const [name, text] of Object.entries(cells)) setText(part(node, name), text);
    node.classList.toggle("faint", isIdle);
  });
}

function requestsInWords({ requests, failed, remote }) {
  const parts = [failed && `${number(failed)} failed`, remote && `${number(remote)} remote`].filter(Boolean);
  return number(requests) + (parts.length > 0 ? ` (${parts.join(", ")})` : "");
}
