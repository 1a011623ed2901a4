// The stretch of time that every chart shows, its axis, and the controls that zoom and move it.

import { h } from "./dom.js";
import { DAY, HOUR, MINUTE, length } from "./format.js";
import { linkTo } from "./view.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./view.js").View} View */

const PAST_SHARE = 0.08;
const LEAST_SPAN = 5;
const MOST_SPAN = 20 * 365 * DAY;
const PRESETS = [HOUR, 6 * HOUR, DAY, 7 * DAY];
const TICK_PIXELS = 84;
const STEPS = [
  ...[1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182, 364, 1456, 3640].map((days) => days * DAY),
];

/**
 * The round span within which this share of the plans end.
 * @param {Model} model
 * @param {number} share
 */
function spanFor(model, share) {
  const ends = new Float64Array(
    model.plan.jobs.flatMap((job) => {
      const last = job.plan?.legs.at(-1);
      return last ? [(last.finish ?? last.start) - model.now] : [];
    }),
  ).sort();
  const ahead = Math.max(ends[Math.ceil(ends.length * share) - 1] ?? 0, HOUR / model.plan.speedup);
  return STEPS.find((step) => step >= Math.max(ahead, LEAST_SPAN)) ?? MOST_SPAN;
}

export class Timeline {
  /**
   * Unless the view has a `from`, it follows the clock, and shows a little of the past as well.
   * @param {Model} model
   * @param {View} view
   * @param {number} pixels the width of a chart
   */
  constructor(model, view, pixels) {
    this.model = model;
    this.view = view;
    this.pixels = pixels;
    const span = Number(view.span) || spanFor(model, view.span === "all" ? 1 : 0.9);
    this.span = Math.min(Math.max(span, LEAST_SPAN), MOST_SPAN);
    const from = Number(view.from);
    this.follows = !(Math.abs(from - model.now) < MOST_SPAN);
    this.from = this.follows ? model.now - this.span * PAST_SHARE : from;
    this.to = (this.follows ? model.now : from) + this.span;
    this.step = STEPS.find((step) => (step / this.span) * pixels >= TICK_PIXELS) ?? MOST_SPAN;
    this.ticks = this.#ticks();
  }

  /** At round times of the cluster's clock. */
  #ticks() {
    const { clock } = this.model;
    const first = Math.floor((this.from + clock.offset(this.from)) / this.step) * this.step;
    const ticks = [];
    for (let shown = first; shown < this.to + DAY && ticks.length < 100; shown += this.step) {
      const time = shown - clock.offset(shown - clock.offset(shown));
      if (time >= this.to) break;
      if (time > (ticks.at(-1) ?? this.from)) ticks.push(time);
    }
    return ticks;
  }

  /**
   * How far across a chart a time is, from 0 to 100.
   * @param {number} time
   */
  percent(time) {
    const share = Math.min(Math.max((time - this.from) / (this.to - this.from), 0), 1);
    return Math.round(share * 1e4) / 100;
  }

  /** @param {{from: number, to: number}} stretch */
  shows(stretch) {
    return stretch.to >= this.from && stretch.from < this.to;
  }

  /** @param {{from: number, to: number}} stretch */
  place(stretch) {
    const left = this.percent(stretch.from);
    return `left:${left}%;width:${(this.percent(stretch.to) - left).toFixed(2)}%`;
  }

  /** @param {number} time */
  #line(time) {
    return h("i.rule", { style: `left:${this.percent(time)}%` });
  }

  /**
   * A chart's area, with the grid behind what it holds.
   * @param {import("./dom.js").Attributes} attributes
   * @param {...(import("./dom.js").Child | import("./dom.js").Child[])} children
   */
  track(attributes, ...children) {
    const { now } = this.model;
    return h(
      "div.track",
      attributes,
      h(
        "div",
        {},
        this.ticks.map((time) => this.#line(time)),
      ),
      h("div", {}, ...children),
      this.shows({ from: now, to: now }) && h("i.now", { style: `left:${this.percent(now)}%` }),
    );
  }

  /** The first label, and the first of each day, has the date. */
  axis() {
    const { clock } = this.model;
    const roomy = this.ticks.filter((time) => (1 - this.percent(time) / 100) * this.pixels > 62);
    const labels = roomy.map((time, index) => {
      const date = clock.date(time);
      return h(
        "span",
        { style: `left:${this.percent(time)}%` },
        h("b", {}, index && date === clock.date(roomy[index - 1]) ? "" : date),
        this.step < DAY && clock.time(time, this.step < MINUTE),
      );
    });
    return h("div.axis", { "aria-hidden": "true" }, labels);
  }

  /**
   * @param {number} from
   * @param {number} to
   * @returns {Partial<View>}
   */
  static between(from, to) {
    return { from: `${Math.floor(from)}`, span: `${Math.ceil(to - from)}` };
  }

  /** @param {number} factor */
  zoomed(factor) {
    const span = this.span * factor;
    const middle = (this.from + this.to) / 2;
    return this.follows
      ? { span: `${Math.ceil(span)}` }
      : Timeline.between(middle - span / 2, middle + span / 2);
  }

  /** @param {number} direction -1 or 1 */
  moved(direction) {
    const from = this.from + (direction * this.span) / 2;
    return Timeline.between(from, from + this.span);
  }

  controls() {
    const { view } = this;
    /**
     * @param {string} text
     * @param {string} label
     * @param {Partial<View>} changes
     * @param {boolean} [current]
     */
    const button = (text, label, changes, current) =>
      h(
        "a",
        {
          href: linkTo(view, changes),
          "aria-label": label,
          "aria-current": current && "true",
          "data-key": label,
        },
        text,
      );
    /**
     * @param {string} text
     * @param {string} label
     * @param {string} span
     */
    const preset = (text, label, span) =>
      button(text, label, { span, from: "" }, this.follows && view.span === span);
    const spans = PRESETS.map((span) => Math.ceil(span / this.model.plan.speedup)).filter(
      (span) => span >= LEAST_SPAN,
    );
    return h(
      "nav.zoom",
      { "aria-label": "Time shown" },
      h(
        "span.buttons",
        {},
        preset("Auto", "Auto: most jobs", ""),
        spans.map((span) => preset(length(span), `The next ${length(span)}`, `${span}`)),
        preset("All", "All jobs to their ends", "all"),
      ),
      h(
        "span.buttons",
        {},
        button("←", "Earlier", this.moved(-1)),
        button("−", "Zoom out", this.zoomed(2)),
        button("+", "Zoom in", this.zoomed(0.5)),
        button("→", "Later", this.moved(1)),
      ),
    );
  }
}
