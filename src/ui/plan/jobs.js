// The table of jobs, each with its plan on the timeline.

import { bar } from "./bars.js";
import { h } from "./dom.js";
import { choice, compareNames } from "./frame.js";
import { firstGpus, hasEnded, holdingsOf, idOf, sizeOf } from "./model.js";
import { linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./model.js").Job} Job */

const LAST = Number.MAX_VALUE;
const BAR_PIXELS = 20;

/** @type {Record<string, {label: string, rank: (job: Job) => number}>} */
const ORDERS = {
  "": { label: "By start", rank: (job) => job.plan?.legs[0].start ?? (hasEnded(job) ? LAST : 0) },
  deadline: { label: "By deadline", rank: (job) => job.deadline ?? LAST },
  gpus: {
    label: "By size",
    rank: (job) =>
      -([...firstGpus(job).values()].reduce((a, b) => a + b, 0) || (job.gpusAsked ?? 0)),
  },
  cost: { label: "By cost", rank: (job) => -(job.plan?.bill ?? 0) },
  name: { label: "By name", rank: () => 0 },
};

/** @param {Job} job */
export function badges(job) {
  return [
    h(`span.badge.${job.state.toLowerCase()}`, {}, job.state),
    job.atRisk && h("span.badge.risk", {}, "At risk"),
  ];
}

/**
 * Why it has no plan, or what became of it.
 * @param {Job} job
 */
export function messageOf(job) {
  return job.message ?? (hasEnded(job) ? job.state : "andreas has not planned it yet");
}

/**
 * @param {Frame} frame
 * @param {Job} job
 */
function planCell(frame, job) {
  const { model, timeline, view } = frame;
  const holdings = holdingsOf(job, model.now);
  if (!holdings.length) return h("p.message", {}, messageOf(job));
  const from = Math.min(...holdings.map((each) => each.from));
  const to = Math.max(...holdings.map((each) => each.to));
  const shown = holdings.filter((holding) => timeline.shows(holding));
  const due = job.deadline ?? 0;
  const all = linkTo(view, { span: "all", from: "" });
  const away = from >= timeline.to ? "later" : "earlier";
  return h(
    "div",
    {},
    timeline.track(
      { style: `height:${BAR_PIXELS}px`, "aria-hidden": "true" },
      shown.map((holding) =>
        bar(frame, holding, {
          bottom: 0,
          height: BAR_PIXELS,
          label: `${holding.gpus} x ${holding.type}`,
        }),
      ),
      !shown.length &&
        h(
          `a.away.${away}`,
          { href: all, tabindex: -1 },
          away === "later" ? "later →" : "← earlier",
        ),
      timeline.shows({ from: due, to: due }) &&
        h("i.due", { style: `left:${timeline.percent(due)}%` }),
    ),
    h(
      "p.times",
      {},
      `${model.clock.brief(from)} to ${to < Infinity ? model.clock.brief(to) : "no set end"}`,
      due > 0 && ` · due ${model.clock.brief(due)}`,
    ),
  );
}

/**
 * @param {Frame} frame
 * @param {Job} job
 */
function jobRow(frame, job) {
  const id = idOf(job);
  const link = {
    href: linkTo(frame.view, { job: id }),
    "data-key": `job ${id}`,
    "data-tip": job.message,
  };
  return h(
    `div.row.${id === frame.view.job ? "chosen" : ""}`,
    { role: "listitem" },
    h(
      "div.label",
      {},
      h("div.title", {}, h("a.name", link, job.name), h("span.badges", {}, badges(job))),
      h(
        "p",
        {},
        h(`i.swatch.running.${frame.colourOf(job.team)}`),
        `${job.namespace} · ${job.kind} · ${sizeOf(job)}`,
      ),
    ),
    planCell(frame, job),
  );
}

/** @param {Frame} frame */
export function jobsTab(frame) {
  const { view, timeline } = frame;
  const { rank } = ORDERS[Object.hasOwn(ORDERS, view.sort) ? view.sort : ""];
  const ranked = [...frame.jobs].map((job) => ({ job, rank: rank(job) }));
  ranked.sort(
    (a, b) =>
      a.rank - b.rank ||
      compareNames(a.job.name, b.job.name) ||
      compareNames(a.job.namespace, b.job.namespace),
  );
  const { shown, pager } = frame.paged(ranked);
  const orders = Object.entries(ORDERS).map(([value, { label }]) => [value, label]);
  const none = frame.model.plan.jobs.length ? "No job matches." : "No jobs yet.";
  return h(
    "div",
    { id: "jobs" },
    h(
      "div.row.head",
      {},
      h("div.label", {}, choice(view, "sort", "Order", orders)),
      timeline.axis(),
    ),
    h(
      "div",
      { role: "list" },
      shown.map(({ job }) => jobRow(frame, job)),
    ),
    h("p.empty", { hidden: shown.length > 0 }, none),
    pager,
  );
}
