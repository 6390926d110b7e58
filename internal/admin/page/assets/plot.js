import { byId, part, setText } from "./dom.js";
import { duration, number } from "./format.js";

// A point is [time, rate, desired, ready], and holds until the next.
const columns = { rate: 1, desired: 2, ready: 3 };

export const noPast = { replicaHours: 0, points: [], from: 0 };

// upToDate ends a past with the status, which is newer, so that plots and figures agree.
export function upToDate(past, { requestRate, desiredReplicas, readyReplicas }, view) {
  const rate = requestRate ?? past.points.at(-1)?.[columns.rate] ?? 0;
  return { ...past, points: [...past.points, [view.to, rate, desiredReplicas ?? 0, readyReplicas]] };
}

// visible returns the points from the start of the view, or from the first that is known.
function visible(past, view) {
  const start = Math.max(view.from, past.from);
  const first = past.points.findLast(([at]) => at <= start) ?? [0, 0, 0, 0];
  return [[start, ...first.slice(1)], ...past.points.filter(([at]) => at > start)];
}

// ceiling returns a round top for the axis, whose half is round too.
function ceiling(most) {
  if (most === 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= most * 0.999);
}

// trace draws some columns on one scale, and returns its top.
function trace(svg, points, view, names) {
  const top = ceiling(Math.max(...names.flatMap((name) => points.map((p) => p[columns[name]]))));
  const x = (at) => ((1000 * (at - view.from)) / (view.to - view.from)).toFixed(1);
  for (const name of names) {
    const y = (p) => (100 - (100 * p[columns[name]]) / top).toFixed(1);
    const line = `M${x(points[0][0])} ${y(points[0])}` + points.map((p) => `H${x(p[0])}V${y(p)}`).join("") + "H1000";
    svg.querySelector(`.line.${name}`).setAttribute("d", line);
    svg.querySelector(`.area.${name}`)?.setAttribute("d", `${line}V100H${x(points[0][0])}Z`);
  }
  // A gap is painted over the lines, with a margin for their width.
  const cover = ({ from, to }) => `M${x(Math.max(from, view.from)) - 2} -10V110H${x(to)}V-10Z`;
  svg.querySelector(".gap").setAttribute("d", view.gaps.filter((gap) => gap.to > view.from).map(cover).join(""));
  return top;
}

export function drawTrend(svg, past, view) {
  const points = past ? visible(past, view) : [];
  svg.classList.toggle("flat", points.every((p) => p[columns.rate] === 0));
  if (past) trace(svg, points, view, ["rate"]);
}

// drawCurve plots how long a request takes against the requests on its pod, and marks what a replica is sized for.
export function drawCurve(figure, { curve = [], atOnce = 0 } = {}) {
  figure.hidden = curve.length === 0;
  if (figure.hidden) return;
  const right = ceiling(1.05 * Math.max(atOnce, ...curve.map(([load]) => load)));
  const top = ceiling(1.05 * Math.max(...curve.map(([, seconds]) => seconds)));
  const x = (load) => ((1000 * load) / right).toFixed(1);
  const points = curve.map(([load, seconds]) => `${x(load)} ${(100 - (100 * seconds) / top).toFixed(1)}`);
  figure.querySelector(".line.latency").setAttribute("d", `M${points.join("L")}`);
  figure.querySelector(".dots").setAttribute("d", points.map((point) => `M${point}h0.01`).join(""));
  figure.querySelector(".line.limit").setAttribute("d", atOnce ? `M${x(atOnce)} 0V100` : "");
  figure.querySelector(".key.limit").hidden = !atOnce;
  setText(figure.querySelector(".key.limit b"), `${Math.round(atOnce)} at once`);
  setText(figure.querySelector(".top"), number(top));
  setText(figure.querySelector(".to"), `${number(right)} on a pod`);
}

// Plots are those of the rate and the replicas. Their keys give the values now,
// or at the time under the pointer.
export class Plots {
  pointer = null; // As a share of the width.

  constructor(root) {
    this.root = root;
    root.append(byId("plots").content.cloneNode(true));
    for (const svg of root.querySelectorAll("svg")) {
      svg.onpointermove = (event) => {
        const box = svg.getBoundingClientRect();
        this.point(Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1));
      };
      svg.onpointerleave = () => this.point(null);
    }
  }

  // draw shows no line if past is undefined, since a line at zero would be a claim.
  draw(past, view, partial) {
    this.root.classList.toggle("unknown", !past);
    this.points = past && visible(past, view);
    this.view = view;
    this.root.querySelector(".key.desired").hidden = partial;
    this.root.querySelector(".line.desired").classList.toggle("absent", partial);
    if (!past) return;
    for (const [name, lines] of [["rate", ["rate"]], ["replicas", ["desired", "ready"]]]) {
      const figure = part(this.root, name);
      setText(figure.querySelector(".top"), number(trace(figure.querySelector("svg"), this.points, view, lines)));
      setText(figure.querySelector(".from"), `${duration(view.to - view.from)} ago`);
    }
    this.point(this.pointer);
  }

  point(share) {
    this.pointer = share;
    if (!this.points) return;
    const ago = (1 - (share ?? 1)) * (this.view.to - this.view.from);
    const time = this.view.to - ago;
    const inGap = this.view.gaps.some((gap) => gap.from < time && time < gap.to);
    const point = !inGap && this.points.findLast(([at]) => at <= time);
    for (const [name, column] of Object.entries(columns)) {
      setText(this.root.querySelector(`.key.${name} b`), point ? number(point[column]) : "–");
    }
    for (const label of this.root.querySelectorAll(".to")) setText(label, share === null ? "now" : `pointer: ${duration(ago)} ago`);
    for (const cursor of this.root.querySelectorAll(".cursor")) cursor.setAttribute("d", share === null ? "" : `M${1000 * share} 0V100`);
  }
}
