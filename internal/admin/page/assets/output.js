import { part, setText } from "./dom.js";

const keptLines = 2000;

// An Output shows what one model's replicas print, under rouse serve.
export class Output {
  #lines = [];
  #next = 0;
  #started;
  #loading = false;

  constructor(node) {
    this.node = node;
  }

  // update asks for the lines that are new. started tells one run of Rouse from another.
  async update({ namespace, name, local }, started) {
    this.node.hidden = !local;
    if (!local || this.#loading) return;
    if (started !== this.#started) [this.#lines, this.#next, this.#started] = [[], 0, started];
    this.#loading = true;
    try {
      const query = new URLSearchParams({ namespace, name, after: this.#next });
      const response = await fetch(`api/v1/logs?${query}`, { cache: "no-store", signal: AbortSignal.timeout(10_000) });
      if (response.status === 403) return this.#show("It is shown only on the machine that runs Rouse, at localhost.");
      const { lines, next } = await response.json();
      this.#lines = [...this.#lines, ...lines.map(({ replica, text }) => `[${replica}] ${text}`)].slice(-keptLines);
      this.#next = next;
      this.#show(this.#lines.join("\n") || "Nothing yet.");
    } catch {
      // The page says so if Rouse is out of reach, and the next update tries again.
    } finally {
      this.#loading = false;
    }
  }

  #show(text) {
    const box = part(this.node, "lines");
    const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - 2;
    setText(box, text);
    if (atEnd) box.scrollTop = box.scrollHeight;
  }
}
