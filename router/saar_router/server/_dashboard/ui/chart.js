// Charts, drawn by uPlot. Where that is missing, their tables still show.
//
// A spec has a `title`, a `kind` ("lines", "bars" or "points"), sorted `x` values, an `xAxis`,
// `format` for the y values, and `series`, each with a `name`, a `shade` and `values`. It may
// have a `limit` to mark, a `bottom` and a `top`, and the `steps` and `formatAxis` of the y axis.

import { el, fold, keyed, table, withAttributes } from "./dom.js";
import { patch } from "./patch.js";

const HEIGHT = 190;
const SHADES = 6;
const MOVES = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };
const darkness = matchMedia("(prefers-color-scheme: dark)");

export const shadeAt = (index) => `series-${index % SHADES}`;
export const MOST_SERIES = SHADES;

export function chart(spec) {
  const series = spec.series.filter(({ values }) => values.some((value) => value !== null));
  if (series.length === 0) return null;
  const shown = { ...spec, series };
  const plot = globalThis.uPlot && Object.assign(document.createElement("saar-chart"), { spec: shown });
  const name = spec.title.toLowerCase().replace(/\W+/g, "-");
  const numbers = spec.kind !== "points" && fold(name, el("summary.note", "As a table"), () => tableOf(shown));
  if (!plot && !numbers) return null;
  return keyed(el("section.card.chart", el("h2", spec.title), spec.note && el("p.note", spec.note), plot, numbers), name);
}

function tableOf({ x, xAxis, series, format }) {
  const column = ({ name, values }) => [name, (index) => (values[index] === null ? "–" : format(values[index])), "number"];
  const rows = [...x.keys()].filter((index) => series.some(({ values }) => values[index] !== null));
  return table([[xAxis.name, (index) => xAxis.format(x[index]), "time"], ...series.map(column)], rows, (index) => x[index]);
}

// Bars are stacked by drawing their running sums, the tallest first.
function layersOf({ kind, series }) {
  if (kind !== "bars") return series;
  let sums = [];
  const stack = (each) => ({ ...each, values: (sums = each.values.map((value, at) => value + (sums[at] ?? 0))) });
  return series.map(stack).reverse();
}

class Chart extends HTMLElement {
  #plot = null;
  #index = null;
  #area = el("div.plot");
  #legend = el("p.legend");
  #sizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
  #redraw = () => this.#draw();

  connectedCallback() {
    const label = `${this.spec.title}. The arrow keys read its values.`;
    withAttributes(this, { tabindex: 0, role: "group", "aria-label": label }).replaceChildren(this.#area, this.#legend);
    this.onkeydown = (event) => this.#move(event);
    this.onfocus = () => (this.#legend.ariaLive = "polite");
    this.onblur = () => {
      this.#legend.ariaLive = null;
      this.#plot?.setCursor({ left: -10, top: -10 });
    };
    this.#sizes.observe(this);
    darkness.addEventListener("change", this.#redraw);
    this.#draw();
  }

  disconnectedCallback() {
    this.#sizes.disconnect();
    darkness.removeEventListener("change", this.#redraw);
    this.#plot?.destroy();
    this.#plot = null;
  }

  // Called by `patch`, in place of a comparison of the elements within.
  follow({ spec }) {
    const hasChanged = JSON.stringify(spec) !== JSON.stringify(this.spec);
    const readAt = this.spec.x[this.#index];
    this.spec = spec;
    if (!hasChanged) return;
    this.#draw();
    if (spec.x.includes(readAt)) this.#point(spec.x.indexOf(readAt));
  }

  #size() {
    return { width: Math.max(100, this.clientWidth), height: HEIGHT };
  }

  // A canvas needs the colours that the style sheet has resolved.
  #colour(className) {
    const probe = this.appendChild(el(`span.probe.${className}`));
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  }

  #draw() {
    const { x, xAxis, kind, format, limit = 0, bottom = 0, top } = this.spec;
    const layers = layersOf(this.spec);
    const axis = { stroke: this.#colour("of-text"), font: "12px system-ui, sans-serif", ticks: { show: false }, gap: 6 };
    const grid = { stroke: this.#colour("of-grid"), width: 1 };
    const margin = kind === "bars" || x.length === 1 ? 0.6 * (xAxis.steps?.[0] ?? 0) : 0;
    const xRange = kind === "points" ? [0, 1.12 * x.at(-1) || 1] : [x[0] - margin, x.at(-1) + margin];
    const labels = (show) => (_, splits) => splits.map(show);
    const options = {
      ...this.#size(),
      padding: [10, 30, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      scales: {
        x: { time: false, range: () => xRange },
        y: { range: (_, __, highest) => [bottom, top ?? (1.08 * Math.max(highest, limit) || 1)] },
      },
      axes: [
        { ...axis, size: 28, space: 72, grid: { show: false }, incrs: xAxis.steps, values: labels(xAxis.format) },
        { ...axis, size: 56, space: 34, grid, incrs: this.spec.steps, values: labels(this.spec.formatAxis ?? format) },
      ].map((each) => Object.fromEntries(Object.entries(each).filter(([, value]) => value))),
      series: [{}, ...layers.map((layer) => this.#style(layer))],
      hooks: { draw: [(plot) => this.#annotate(plot)], setCursor: [({ cursor }) => this.#read(cursor.idx)] },
    };
    this.#area.style.height = `${options.height}px`;
    this.#plot?.destroy();
    this.#plot = new uPlot(options, [x, ...layers.map(({ values }) => values)], this.#area);
    this.#read(null);
  }

  #style({ shade, dashed, values }) {
    const colour = this.#colour(shade);
    const dots = (size) => ({ show: true, size, fill: colour, stroke: colour });
    if (this.spec.kind === "points") return { stroke: colour, paths: () => null, points: dots(8) };
    if (this.spec.kind === "bars") {
      return { fill: colour, width: 0, paths: uPlot.paths.bars({ size: [0.75, 40] }), points: { show: false } };
    }
    // A value between two gaps has no line to lie on.
    const isAlone = (at) => values[at] !== null && (values[at - 1] ?? values[at + 1] ?? null) === null;
    const points = { ...dots(5), show: false, filter: () => [...values.keys()].filter(isAlone) };
    return { stroke: colour, width: 2, dash: dashed ? [4, 6] : [], spanGaps: dashed, points };
  }

  // The line of a limit, and the interval of each point that has one.
  #annotate(plot) {
    const { ctx, bbox } = plot;
    const { x, series, limit } = this.spec;
    const height = (value) => plot.valToPos(value, "y", true);
    const stroke = (shade, width, ...lines) => {
      Object.assign(ctx, { strokeStyle: this.#colour(shade), lineWidth: width * devicePixelRatio });
      ctx.setLineDash([]);
      ctx.stroke(new Path2D(lines.join(" ")));
    };
    ctx.save();
    if (limit) stroke("of-limit", 1, `M${bbox.left} ${height(limit)} h${bbox.width}`);
    for (const { shade, values, interval } of series.filter((each) => each.interval)) {
      const left = plot.valToPos(x[values.findIndex((value) => value !== null)], "x", true);
      const [low, high] = interval.map(height);
      const cap = 6 * devicePixelRatio;
      stroke(shade, 1.5, `M${left} ${low} V${high}`, ...[low, high].map((top) => `M${left - cap} ${top} h${2 * cap}`));
    }
    ctx.restore();
  }

  #read(index) {
    const { x, xAxis, series, format } = this.spec;
    const at = (this.#index = index ?? null);
    const entry = ({ name, shade, values, dashed }) => {
      const value = at === null ? null : values[at];
      if (dashed && value === null) return null;
      return el(`span.chip.${shade}`, name, value !== null && el("b", ` ${format(value)}`));
    };
    patch(this.#legend, at !== null && el("b", xAxis.format(x[at])), series.map(entry));
  }

  #move(event) {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    const last = this.spec.x.length - 1;
    const from = this.#index ?? (MOVES[event.key] < 0 ? last + 1 : -1);
    this.#point(Math.max(0, Math.min(last, from + MOVES[event.key])));
  }

  #point(index) {
    // A new plot sets its scales in a microtask.
    queueMicrotask(() => {
      this.#plot?.setCursor({ left: this.#plot.valToPos(this.spec.x[index], "x"), top: 1 });
      this.#read(index);
    });
  }
}

customElements.define("saar-chart", Chart);
