// Draws the page again whenever the plan, the address or the window changes.

import { control, focusedKey, patch } from "./dom.js";
import { Frame } from "./frame.js";
import { Model } from "./model.js";
import { page } from "./page.js";
import { hideTip, showTips, watchDrags } from "./pointer.js";
import { poll } from "./poll.js";
import { Timeline } from "./timeline.js";
import { linkTo, readView } from "./view.js";

/** @typedef {import("./view.js").View} View */

const TABLE_PIXELS = 200; // the least of a table that is shown when its tab is chosen

const root = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @type {Model | undefined} */
let model;
/** @type {Frame | undefined} */
let frame;
let failure = "";
let chartPixels = 800;
let opener = ""; // the control that had the focus before the panel

/**
 * @param {View | undefined} before
 * @param {View} view
 */
function followView(before, view) {
  for (const field of root.querySelectorAll("input, select")) {
    const { name, value } = /** @type {HTMLInputElement} */ (field);
    const wanted = view[/** @type {keyof View} */ (name)];
    const inUse =
      field === document.activeElement && before?.[/** @type {keyof View} */ (name)] === wanted;
    if (value !== wanted && !inUse) /** @type {HTMLInputElement} */ (field).value = wanted;
  }
  if (view.job && view.job !== before?.job) {
    opener = focusedKey() || opener;
    control("details")?.focus({ preventScroll: true });
  } else if (!view.job && before?.job) {
    control(opener)?.focus({ preventScroll: true });
  }
  const tables = document.getElementById("tables");
  const paged = before?.page !== view.page && focusedKey().startsWith("page ");
  const unseen =
    (before?.tab ?? "") !== view.tab &&
    (tables?.getBoundingClientRect().top ?? 0) > innerHeight - TABLE_PIXELS;
  if (paged || unseen) tables?.scrollIntoView();
}

function draw() {
  const before = frame?.view;
  const view = readView();
  frame = model && new Frame(model, view, chartPixels);
  patch(root, page(frame, failure));
  root.classList.toggle("stale", Boolean(failure));
  document.title = `${failure ? "Stale: " : ""}${view.job.split("/").at(-1) || "The plan"} · andreas`;
  if (frame) followView(before, view);
  const pixels = root.querySelector(".axis")?.clientWidth;
  if (pixels && pixels !== chartPixels) {
    chartPixels = pixels;
    draw();
  }
}

/**
 * @param {Partial<View>} changes
 * @param {boolean} [remember] whether the browser's Back is to undo it
 */
function go(changes, remember = true) {
  history[remember ? "pushState" : "replaceState"](null, "", linkTo(readView(), changes));
  draw();
}

/** @type {Record<string, (timeline: Timeline) => Partial<View>>} */
const SHORTCUTS = {
  "+": (timeline) => timeline.zoomed(0.5),
  "=": (timeline) => timeline.zoomed(0.5),
  "-": (timeline) => timeline.zoomed(2),
  "[": (timeline) => timeline.moved(-1),
  "]": (timeline) => timeline.moved(1),
  0: () => ({ span: "", from: "" }),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing = event.target instanceof Element && event.target.matches("input, select");
  const altGr = event.getModifierState("AltGraph");
  if (!frame || ((event.ctrlKey || event.metaKey) && !altGr)) return;
  if (event.key === "Escape") {
    hideTip();
    if (frame.view.job && !typing) go({ job: "" });
  } else if (!typing && event.key === "/") {
    event.preventDefault();
    control("q")?.focus();
  } else if (!typing && Object.hasOwn(SHORTCUTS, event.key)) {
    go(SHORTCUTS[event.key](frame.timeline), false);
  }
}

/**
 * A link to "#" would also scroll to the top.
 * @param {MouseEvent} event
 */
function onClick(event) {
  const href = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  if (!href || !href.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", href);
  draw();
}

addEventListener("popstate", draw);
addEventListener("resize", draw);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("input", ({ target }) => {
  const { name, value } = /** @type {HTMLInputElement} */ (target);
  go({ [name]: value, page: "" }, name !== "q");
});
showTips();
watchDrags((left, right) => {
  if (!frame) return;
  const { from, to } = frame.timeline;
  go(Timeline.between(from + left * (to - from), from + right * (to - from)));
});

draw();
poll(
  (plan) => {
    model = new Model(plan);
    failure = "";
    draw();
  },
  (cause) => {
    failure = cause;
    draw();
  },
);
