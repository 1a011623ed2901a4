// Each type's GPUs over time, and the price of power.

import { bars } from "./bars.js";
import { h } from "./dom.js";
import { count, gpuList, whole } from "./format.js";
import { layOut, peakFrom, sample } from "./lanes.js";
import { linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./model.js").Stock} Stock */

// Past either, single jobs could not be told apart, and their sum is drawn.
const MOST_BARS = 1000;
const MOST_LANES = 320;
const PIXELS = { lane: 16, least: 40, all: 600, sum: 110, price: 56 };

/**
 * @param {string} classes
 * @param {number[]} levels
 * @param {number} top the level at the top of the chart
 */
function area(classes, levels, top) {
  const steps = levels.map((level, step) =>
    level === levels[step - 1] ? "" : `H${step}V${top - level}`,
  );
  return h(`path.${classes}`, { d: `M0 ${top}${steps.join("")}H${levels.length}V${top}Z` });
}

/**
 * Stacks what matches the filters under what does not.
 * @param {Frame} frame
 * @param {Stock} stock
 * @param {number} top
 */
function sums(frame, stock, top) {
  const steps = Math.max(Math.round(frame.timeline.pixels), 1);
  const layers = ["other", "terminating", "running", "planned", "faded"];
  let levels = new Array(steps).fill(0);
  const areas = layers.map((layer) => {
    const holdings = stock.holdings.filter(
      (each) => (frame.isFaded(each) ? "faded" : each.kind) === layer,
    );
    levels = sample(holdings, frame.timeline, steps).map((level, step) => level + levels[step]);
    return area(layer, levels, top);
  });
  return h("svg", { viewBox: `0 0 ${steps} ${top}`, preserveAspectRatio: "none" }, areas.reverse());
}

/**
 * @param {Frame} frame
 * @param {Stock} stock
 * @param {number} peak
 * @param {number} room the most pixels that it may take
 */
function stockTrack(frame, stock, peak, room) {
  const capacity = stock.gpus + stock.toAdd;
  const shown = stock.holdings.filter((holding) => frame.timeline.shows(holding));
  const single = shown.length <= MOST_BARS && Math.max(capacity, peak) <= MOST_LANES;
  const layout = single ? layOut(shown, capacity) : undefined;
  const lanes = layout?.lanes ?? Math.max(capacity, peak, 1);
  const wanted = !shown.length ? 0 : layout ? lanes * PIXELS.lane : PIXELS.sum;
  const height = Math.max(Math.min(wanted, room), PIXELS.least);
  /**
   * @param {string} kind
   * @param {number} from
   */
  const above = (kind, from) =>
    from < lanes &&
    h(`i.${kind}`, { style: `height:${((1 - from / lanes) * height).toFixed(2)}px` });
  return frame.timeline.track(
    { style: `height:${height}px`, "aria-hidden": "true" },
    stock.toAdd > 0 && above("to-add", stock.gpus),
    layout ? bars(frame, layout.pieces, height / lanes) : sums(frame, stock, lanes),
    peak > capacity && above("excess", capacity),
  );
}

/**
 * @param {Frame} frame
 * @param {Stock} stock
 * @param {number} room
 */
function stockRow(frame, stock, room) {
  const peak = peakFrom(stock.holdings, frame.model.now);
  const capacity = stock.gpus + stock.toAdd;
  const excess = `${whole(peak)} planned at most, of ${whole(capacity)}: some plans are out of date`;
  return h(
    `div.row.${stock.closed ? "closed" : "open"}`,
    { "data-type": stock.type },
    h(
      "div.label",
      {},
      h("h3", {}, stock.type, stock.closed && " on closed nodes"),
      h("p", {}, `${whole(stock.used)} of ${count(stock.gpus, "GPU")} in use`),
      stock.closed && h("p", {}, "Nothing new starts here"),
      !stock.closed && peak <= capacity && h("p", {}, `${whole(peak)} planned at most`),
      stock.toAdd > 0 && h("p", {}, `An autoscaler can add ${whole(stock.toAdd)}`),
      peak > capacity && h("p.bad", {}, excess),
    ),
    stockTrack(frame, stock, peak, room),
  );
}

/** @param {Frame} frame */
function priceRow({ model, timeline }) {
  const { prices, pricesUntil, currency } = model.plan;
  const all = prices.map(([from, price], i) => ({
    from,
    to: prices[i + 1]?.[0] ?? pricesUntil,
    price,
  }));
  const steps = all.filter((step) => timeline.shows(step));
  const low = steps.reduce((least, step) => Math.min(least, step.price), Infinity);
  const high = steps.reduce((most, step) => Math.max(most, step.price), -Infinity);
  const [floor, ceiling] = [Math.min(low, 0), Math.max(high, 0)];
  /** @param {number} price */
  const y = (price) => (96 - (88 * (price - floor)) / (ceiling - floor || 1)).toFixed(1);
  /** @param {number} price */
  const text = (price) => `${Number(price.toPrecision(3))}`;
  const line = steps.map((step) => `V${y(step.price)}H${timeline.percent(step.to)}`).join("");
  const present = all.findLast((step) => step.from <= model.now)?.price ?? 0;
  return h(
    "div.row.price",
    {},
    h(
      "div.label",
      {},
      h("h3", {}, "Price of a kWh"),
      h(
        "p",
        {},
        `${text(present)} ${currency} now`,
        low < high && `; ${text(low)} to ${text(high)} in view`,
      ),
    ),
    timeline.track(
      { style: `height:${PIXELS.price}px`, "aria-hidden": "true" },
      h(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        steps.length > 0 &&
          h("path", { d: `M${timeline.percent(steps[0].from)} ${y(0)}${line}V${y(0)}` }),
      ),
    ),
  );
}

/**
 * @param {Frame} frame
 * @param {import("./model.js").Reservation} reservation
 */
function reservationRow({ model, timeline }, reservation) {
  const { name, from, to, maintenance, gpus } = reservation;
  const what = gpuList(Object.entries(gpus)) || "Selected nodes";
  return h(
    "div.row",
    {},
    h(
      "div.label",
      {},
      h("h3", {}, `${maintenance ? "Maintenance" : "Reservation"} ${name}`),
      h("p", {}, `${what}, ${model.clock.brief(from)} to ${model.clock.brief(to)}`),
    ),
    timeline.track(
      { style: "height:20px" },
      h("i.reserved", { style: timeline.place(reservation) }),
    ),
  );
}

/** @param {Frame} frame */
function beyond({ jobs, timeline, view }) {
  const later = [...jobs].filter((job) => (job.plan?.legs[0].start ?? 0) >= timeline.to).length;
  return h(
    "p.note.beyond",
    { hidden: !later },
    `${count(later, "job")} will start after the time shown. `,
    h("a", { href: linkTo(view, { span: "all", from: "" }), "data-key": "beyond" }, "Show all"),
  );
}

function legend() {
  const kinds = [
    ["running.c0", "running"],
    ["planned.c0", "planned"],
    ["late", "past its deadline"],
    ["other", "in no plan, as another scheduler's"],
    ["terminating", "terminating"],
  ];
  return h(
    "p.note.legend",
    {},
    kinds.map(([classes, text]) => h("span", {}, h(`i.swatch.${classes}`), text)),
    h("span", {}, "Height is GPUs, and colour the team. Drag to zoom."),
  );
}

/** @param {Frame} frame */
export function capacitySection(frame) {
  const { model, timeline, view } = frame;
  const stocks = model.stocks.filter((stock) => !view.type || stock.type === view.type);
  return h(
    "section.card",
    { id: "capacity", "aria-label": "GPUs over time" },
    h("div.heading", {}, h("h2", {}, "GPUs over time"), timeline.controls()),
    h(
      "div.row.head",
      {},
      h("div.label", {}, h("p", {}, `Times in ${model.clock.zone}`)),
      timeline.axis(),
    ),
    h(
      "div",
      {},
      stocks.map((stock) => stockRow(frame, stock, Math.floor(PIXELS.all / stocks.length))),
    ),
    h("p.empty", { hidden: stocks.length > 0 }, "No node has such GPUs."),
    h(
      "div",
      {},
      model.plan.reservations
        .filter((each) => timeline.shows(each))
        .map((each) => reservationRow(frame, each)),
    ),
    priceRow(frame),
    beyond(frame),
    legend(),
  );
}
