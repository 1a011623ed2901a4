// The panel of the job that is open.

import { h } from "./dom.js";
import { money } from "./format.js";
import { badges, messageOf } from "./jobs.js";
import { addTo, holdingsOf, idOf, sizeOf } from "./model.js";
import { Timeline } from "./timeline.js";
import { NO_FILTER, linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./model.js").Job} Job */

/**
 * Its legs, where they say more than its start and its end.
 * @param {Frame} frame
 * @param {import("./model.js").Plan} plan
 */
function legsOf({ model: { clock } }, plan) {
  if (plan.legs.every((leg) => leg.start === plan.start && leg.finish === plan.finish))
    return undefined;
  return plan.legs.map(({ gpus, gpuType, start, finish }) =>
    h(
      "div",
      {},
      `${gpus} x ${gpuType} from ${clock.brief(start)}`,
      finish && ` to ${clock.brief(finish)}`,
    ),
  );
}

/**
 * @param {Frame} frame
 * @param {import("./model.js").Plan} plan
 */
function nodesOf({ view }, plan) {
  /** @type {Map<string, number>} */
  const gpus = new Map();
  for (const node of plan.nodes) addTo(gpus, node.name, node.gpus);
  if (!gpus.size) return undefined;
  return [...gpus].map(([name, number]) => {
    const href = linkTo(view, { ...NO_FILTER, tab: "nodes", q: name });
    return h("div", {}, h("a", { href, "data-key": `node ${name}` }, name), ` (${number})`);
  });
}

/**
 * @param {Frame} frame
 * @param {Job} job
 */
function facts(frame, job) {
  const {
    clock,
    plan: { currency },
  } = frame.model;
  const { plan } = job;
  /** @param {number | undefined} time */
  const at = (time) => (time ? clock.full(time) : undefined);
  /** @type {[string, import("./dom.js").Child | import("./dom.js").Child[]][]} */
  const rows = [
    ["Team", job.team],
    ["Group", job.group],
    [plan ? "GPUs" : "Asks for", sizeOf(job)],
    ["Submitted", at(job.created)],
    [job.state === "Running" ? "Started" : "Starts", at(plan?.start)],
    ["Ends about", at(plan?.finish)],
    ["9 in 10 by", at(plan?.finish90)],
    ["Ended", at(job.ended)],
    ["Deadline", at(job.deadline)],
    ["Chance to meet it", plan?.chance],
    ["Room is planned", plan && legsOf(frame, plan)],
    ["Energy", plan?.kWh ? `${Number(plan.kWh.toPrecision(3))} kWh` : undefined],
    ["Expected bill", plan && money(plan.bill ?? 0, currency)],
    ["Of which rent", plan?.rent ? money(plan.rent, currency) : undefined],
    ["Nodes", plan && nodesOf(frame, plan)],
  ];
  return h(
    "dl",
    {},
    rows
      .filter(([, value]) => value)
      .flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * @param {Frame} frame
 * @param {Job} job
 */
function zoomLink({ model, view, timeline }, job) {
  const holdings = holdingsOf(job, model.now);
  if (!holdings.length) return false;
  const from = Math.min(...holdings.map((each) => each.from));
  const to = Math.max(
    ...holdings.map((each) => (each.to < Infinity ? each.to : from + timeline.span)),
  );
  const margin = (to - from) / 10;
  const href = linkTo(view, Timeline.between(from - margin, to + margin));
  return h("span.buttons", {}, h("a", { href, "data-key": "zoom to job" }, "Zoom to this job"));
}

/** @param {Frame} frame */
export function detailsPanel(frame) {
  const { view, model } = frame;
  if (!view.job) return h("aside", { hidden: true });
  const job = model.plan.jobs.find((each) => idOf(each) === view.job);
  const target = job && `${job.kind === "Job" ? "" : `${job.kind.toLowerCase()}/`}${job.name}`;
  return h(
    "aside",
    { id: "details", "aria-labelledby": "job-name", tabindex: -1, "data-key": "details" },
    h(
      "div.heading",
      {},
      h("h2", { id: "job-name" }, job?.name ?? view.job),
      h(
        "span.buttons",
        {},
        h("a", { href: linkTo(view, { job: "" }), "data-key": "close" }, "Close"),
      ),
    ),
    job
      ? [
          h("p.badges", {}, badges(job), h("span.note", {}, `${job.kind} in ${job.namespace}`)),
          h("p.message", {}, messageOf(job)),
          h("p.bad", { hidden: !job.hindrance }, job.hindrance),
          facts(frame, job),
          h("pre", {}, `kubectl andreas explain -n ${job.namespace} ${target}`),
          zoomLink(frame, job),
        ]
      : h(
          "p",
          {},
          "There is no such job now. It may have been deleted, or have ended over a day ago.",
        ),
  );
}
