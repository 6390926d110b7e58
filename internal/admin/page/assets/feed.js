// The feed asks Rouse for its status and its history, and knows how far each can be trusted.

const patience = 10_000;
// grace is how late an answer may be before the last one stops counting as live.
const grace = 3_000;

const isList = (list, isItem) => Array.isArray(list) && list.every((item) => item && isItem(item));
const isStatus = (s) => isList(s?.models, (m) => [m.namespace, m.name, m.model, m.state].every((text) => typeof text === "string"));
const isHistory = (h) => h?.now >= 0 && h.objects && Array.isArray(h.total?.points) && isList(h.wakes, (w) => w.outcome) && isList(h.gaps, (g) => g.to >= 0);

// get also fails if a proxy answers in Rouse's place, as with a login page.
async function get(path, isAnswer) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(`it answered ${response.status}`);
  const answer = await response.json().catch(() => null);
  if (!isAnswer(answer)) throw new Error("the answer is not Rouse’s");
  return answer;
}

export class Feed {
  status; // The last that came.
  heard; // When that was asked for, by the wall clock, which also runs while the computer sleeps.
  error; // Of the last poll.
  historyError;
  restarted = false;

  #history;
  #asked = 0; // Counts the requests for history, of which only the latest matters.
  #loading = false;
  #timer;
  #polling = false;
  #paused = false;

  // wanted returns the ids of the objects to plot. onData is called for each
  // answer, and onLink whenever link may have changed.
  constructor({ wanted, onData, onLink }) {
    Object.assign(this, { wanted, onData, onLink });
  }

  start() {
    setInterval(this.onLink, 500);
    document.addEventListener("visibilitychange", () => {
      this.#paused = true;
      this.onLink();
      this.#poll();
    });
    this.#poll();
  }

  // A long list costs the server more, so it is asked for less often.
  get #interval() {
    return 1000 + 2 * (this.status?.models.length ?? 0);
  }

  // link is "live" only while the status is of the present.
  get link() {
    if (this.error) return "lost";
    if (!this.status) return "connecting";
    if (this.#paused) return "paused";
    if (Date.now() - this.heard > this.#interval + grace) return "late";
    return this.status.notReady ? "unready" : "live";
  }

  // history is undefined unless it is of the same process as the status, and about as new.
  get history() {
    const h = this.#history;
    return h && h.started === this.status.started && this.heard - h.heard < this.#interval + grace ? h : undefined;
  }

  async #poll() {
    clearTimeout(this.#timer);
    if (document.hidden || this.#polling) return;
    this.#polling = true;
    try {
      const asked = Date.now();
      const status = await get("api/v1/models", isStatus);
      this.restarted ||= Boolean(this.status) && status.started !== this.status.started;
      [this.status, this.heard, this.error, this.#paused] = [status, asked, undefined, document.hidden];
      this.onData();
      if (!this.#loading) this.loadHistory(); // The status does not wait for it.
    } catch (error) {
      this.error = error;
    }
    this.#polling = false;
    this.#timer = setTimeout(() => this.#poll(), this.#interval);
    this.onLink();
  }

  async loadHistory() {
    const turn = ++this.#asked;
    let history, error;
    this.#loading = true;
    try {
      const ids = this.wanted();
      const answer = await get(`page/history?${new URLSearchParams(ids.map((id) => ["object", id]))}`, isHistory);
      history = { ...answer, ids: new Set(ids), heard: Date.now() };
    } catch (failure) {
      error = failure;
    }
    if (turn !== this.#asked) return;
    [this.#history, this.historyError, this.#loading] = [history, error, false];
    this.onData();
  }
}
