// One holding as a bar, and the words for it.

import { h } from "./dom.js";
import { idOf, sizeOf } from "./model.js";
import { linkTo } from "./view.js";

/** @typedef {import("./model.js").Holding} Holding */
/** @typedef {import("./frame.js").Frame} Frame */

const LABEL_PIXELS = { wide: 30, high: 14 };

/** @param {Holding} holding */
function describe({ job, pod, kind, gpus, type }) {
  if (job) return `${job.namespace}/${job.name} · ${sizeOf(job)}\n${job.message ?? job.state}`;
  const owner = pod?.otherScheduler ? "A pod of another scheduler" : "A pod that is in no plan";
  const what =
    kind === "terminating"
      ? "It is terminating, and holds its GPUs until it has exited"
      : `${owner}. Its end is not known`;
  return `${pod?.namespace}/${pod?.name} · ${gpus} x ${type}\n${what}`;
}

/**
 * @param {Frame} frame
 * @param {Holding} holding
 */
function lateness({ timeline }, holding) {
  const deadline = holding.job?.deadline;
  if (!deadline || holding.to <= deadline + 1 || deadline >= timeline.to) return false;
  const left = timeline.percent(holding.from);
  const share = (timeline.percent(deadline) - left) / (timeline.percent(holding.to) - left || 1);
  return h("i.late", { style: `left:${(100 * Math.max(share, 0)).toFixed(2)}%` });
}

/**
 * Bars are for the pointer. The keyboard reaches the same jobs through the tables.
 * @param {Frame} frame
 * @param {Holding} holding
 * @param {{bottom: number, height: number, label?: string}} box in pixels
 */
export function bar(frame, holding, box) {
  const { timeline, view } = frame;
  const { job, pod } = holding;
  const width =
    ((timeline.percent(holding.to) - timeline.percent(holding.from)) / 100) * timeline.pixels;
  const legible = width >= LABEL_PIXELS.wide && box.height >= LABEL_PIXELS.high;
  const classes = [
    holding.kind,
    job && frame.colourOf(job.team),
    frame.isFaded(holding) && "faded",
    job && idOf(job) === view.job && "chosen",
    box.height < 5 && "thin",
  ];
  const place = `bottom:${box.bottom.toFixed(2)}px;height:${box.height.toFixed(2)}px`;
  return h(
    `${job ? "a" : "div"}.bar.${classes.filter(Boolean).join(".")}`,
    {
      href: job && linkTo(view, { job: idOf(job) }),
      tabindex: job && -1,
      draggable: "false",
      style: `${timeline.place(holding)};${place}`,
      "data-tip": describe(holding),
    },
    lateness(frame, holding),
    legible && h("span", {}, box.label ?? job?.name ?? pod?.name),
  );
}

/**
 * @param {Frame} frame
 * @param {import("./lanes.js").Piece[]} pieces
 * @param {number} lanePixels
 */
export function bars(frame, pieces, lanePixels) {
  return pieces
    .filter((piece) => frame.timeline.shows(piece.holding))
    .map(({ holding, lane, lanes }) =>
      bar(frame, holding, { bottom: lane * lanePixels, height: lanes * lanePixels }),
    );
}
