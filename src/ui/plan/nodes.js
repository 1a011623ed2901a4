// The table of nodes, each with what holds its GPUs.

import { bars } from "./bars.js";
import { h } from "./dom.js";
import { gpuList, whole } from "./format.js";
import { compareNames } from "./frame.js";
import { layOut } from "./lanes.js";
import { idOf } from "./model.js";
import { isFiltered, linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./model.js").GpuNode} GpuNode */

const PIXELS = { lane: 16, least: 32, most: 128 };
const MOST_NAMED = 16;

/**
 * Whether the search finds the node itself.
 * @param {Frame} frame
 * @param {GpuNode} node
 */
function isFound({ view, words }, node) {
  const types = node.gpus.map((each) => each.gpuType);
  const text = [node.name, node.closed, node.rentedFrom, ...types].join(" ").toLowerCase();
  return !view.team && !view.namespace && !view.state && words.every((word) => text.includes(word));
}

/**
 * Those that the filters find, or that hold something that they find.
 * @param {Frame} frame
 */
export function matchingNodes(frame) {
  const { model, view } = frame;
  if (!isFiltered(view)) return model.plan.nodes;
  const used = new Set(
    [...frame.jobs].flatMap((job) => job.plan?.nodes.map((each) => each.name) ?? []),
  );
  return model.plan.nodes.filter(
    (node) =>
      (!view.type || node.gpus.some((each) => each.gpuType === view.type)) &&
      (used.has(node.name) || isFound(frame, node) || node.pods.some((pod) => frame.findsPod(pod))),
  );
}

/**
 * In words, for bars that are too small for theirs, and for the keyboard.
 * @param {Frame} frame
 * @param {GpuNode} node
 * @param {import("./model.js").Holding[]} holdings
 */
function holders({ view }, node, holdings) {
  const names = holdings.slice(0, MOST_NAMED).map(({ job, pod, kind, gpus }) => {
    const why =
      kind === "terminating" ? kind : pod?.otherScheduler ? "another scheduler's" : "in no plan";
    const link = job && {
      href: linkTo(view, { job: idOf(job) }),
      "data-key": `${node.name} ${idOf(job)}`,
    };
    return job
      ? h("span", {}, h("a", link, job.name), ` (${gpus})`)
      : h("span", {}, `${pod?.namespace}/${pod?.name} (${gpus}, ${why})`);
  });
  const more = holdings.length - names.length;
  return h("p.times.holders", {}, names, more > 0 && h("span", {}, `and ${more} more`));
}

/**
 * @param {Frame} frame
 * @param {GpuNode} node
 */
function nodeRow(frame, node) {
  const capacity = node.gpus.reduce((sum, each) => sum + each.gpus, 0);
  const used = node.pods.reduce((sum, pod) => sum + pod.gpus, 0);
  const holdings = frame.model.holdingsOn(node);
  const { pieces, lanes } = layOut(holdings, capacity);
  const height = Math.min(Math.max(lanes * PIXELS.lane, PIXELS.least), PIXELS.most);
  const marks = [
    node.closed && h("span.badge.risk", {}, node.closed),
    node.tainted && h("span.badge", {}, "Tainted"),
    node.rentedFrom && h("span.badge", {}, `Rented: ${node.rentedFrom}`),
  ];
  return h(
    `div.row.${node.closed ? "closed" : "open"}`,
    { role: "listitem" },
    h(
      "div.label",
      {},
      h("div.title", {}, h("h3.name", {}, node.name), h("span.badges", {}, marks)),
      h(
        "p",
        {},
        `${gpuList(node.gpus.map((each) => [each.gpuType, each.gpus]))} · ${whole(used)} in use`,
      ),
      node.fault && h("p.bad", {}, node.fault),
    ),
    h(
      "div",
      {},
      frame.timeline.track(
        { style: `height:${height}px`, "aria-hidden": "true" },
        bars(frame, pieces, height / lanes),
      ),
      holders(frame, node, holdings),
    ),
  );
}

/**
 * @param {Frame} frame
 * @param {GpuNode[]} nodes
 */
export function nodesTab(frame, nodes) {
  const { shown, pager } = frame.paged(nodes.toSorted((a, b) => compareNames(a.name, b.name)));
  const note = "A job gets its nodes when it starts";
  return h(
    "div",
    { id: "nodes" },
    h("div.row.head", {}, h("div.label", {}, h("p", {}, note)), frame.timeline.axis()),
    h(
      "div",
      { role: "list" },
      shown.map((node) => nodeRow(frame, node)),
    ),
    h("p.empty", { hidden: shown.length > 0 }, "No node with GPUs matches."),
    pager,
  );
}
