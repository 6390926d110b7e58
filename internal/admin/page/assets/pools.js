import { List, byId, part, setText } from "./dom.js";
import { count, number } from "./format.js";

const pools = new List(byId("pools"), "pool");
const lists = new WeakMap(); // By the pool's node.

// sharesOf numbers all that holds a pool's GPUs. A bar may be too narrow for a name, but has room for that number.
function sharesOf(pool) {
  return [
    ...pool.holders.map((h) => ({ ...h, phase: h.draining ? "draining" : "" })),
    ...(pool.parked ?? []).map((h) => ({ ...h, phase: "parked" })),
    ...(pool.stopping ?? []).map((h) => ({ ...h, phase: "stopping" })),
  ].map((share, i) => ({ ...share, mark: i + 1 }));
}

const gpusOf = (shares) => shares.reduce((n, share) => n + share.gpus, 0);
const keyOf = (share) => `${share.phase} ${share.object}`;
const phases = { draining: ", giving way", parked: ", parked", stopping: ", stopping" };

export function drawPools(all, nameOf) {
  byId("pools-card").hidden = !all;
  pools.show(all ?? [], (pool) => pool.name, (node, pool) => {
    const shares = sharesOf(pool);
    const stopping = gpusOf(pool.stopping ?? []);
    setText(part(node, "name"), pool.name);
    setText(part(node, "use"), `${number(pool.grantedGPUs)} of ${count(pool.gpus, "GPU")} granted` + (stopping ? `, ${number(stopping)} held by stopping pods` : ""));
    const waiting = pool.waiting.length ? `Waiting, the next first: ${pool.waiting.map(nameOf).join(", ")}.` : "No model is waiting.";
    setText(part(node, "words"), (pool.parked ? `${number(pool.parked.length)} parked, of at most ${number(pool.maxParked)}. ` : "") + waiting);

    if (!lists.has(node)) lists.set(node, { bars: new List(part(node, "bars"), "bar"), legend: new List(part(node, "holders"), "holder") });
    const { bars, legend } = lists.get(node);
    bars.show(shares.filter((share) => share.gpus > 0), keyOf, (bar, share) => {
      setText(bar, share.mark);
      bar.title = `${share.object}: ${count(share.gpus, "GPU")}`;
      bar.style.width = `${(100 * share.gpus) / Math.max(pool.gpus, gpusOf(shares))}%`;
      bar.dataset.phase = share.phase;
    });
    legend.show(shares, keyOf, (line, share) => {
      setText(part(line, "mark"), share.mark);
      part(line, "mark").dataset.phase = share.phase;
      setText(part(line, "holder"), nameOf(share.object));
      setText(part(line, "gpus"), count(share.gpus, "GPU") + (phases[share.phase] ?? ""));
    });
  });
}
