// What every part of the page is drawn from, and the parts that several of them use.

import { h } from "./dom.js";
import { whole } from "./format.js";
import { wordsOf } from "./model.js";
import { Timeline } from "./timeline.js";
import { isFiltered, linkTo } from "./view.js";

const COLOURS = 8;
const PAGE_ROWS = 50;

export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** Teams keep their colours while the page is open, whichever come and go. @type {Map<string, number>} */
const colours = new Map();

export class Frame {
  /**
   * @param {import("./model.js").Model} model
   * @param {import("./view.js").View} view
   * @param {number} pixels the width of a chart
   */
  constructor(model, view, pixels) {
    this.model = model;
    this.view = view;
    this.timeline = new Timeline(model, view, pixels);
    this.jobs = new Set(model.matching(view));
    this.words = wordsOf(view.q);
    const teams = [
      ...model.plan.teams.map((team) => team.name),
      ...model.plan.jobs.map((job) => job.team),
    ];
    this.teams = [...new Set(teams)].sort(compareNames);
    for (const team of this.teams)
      if (!colours.has(team)) colours.set(team, colours.size % COLOURS);
  }

  /** @param {string} team */
  colourOf(team) {
    return `c${colours.get(team) ?? 0}`;
  }

  /** @param {import("./model.js").Pod} pod */
  findsPod(pod) {
    const { team, state, namespace, type } = this.view;
    const name = `${pod.namespace}/${pod.name}`;
    return (
      !team &&
      !state &&
      (!namespace || namespace === pod.namespace) &&
      (!type || type === pod.gpuType) &&
      this.words.every((word) => name.includes(word))
    );
  }

  /**
   * Whether the filters leave it out.
   * @param {import("./model.js").Holding} holding
   */
  isFaded({ job, pod }) {
    return isFiltered(this.view) && !(job ? this.jobs.has(job) : pod && this.findsPod(pod));
  }

  /**
   * The rows of the page that the view names, and the links to the other pages.
   * @template T
   * @param {T[]} rows
   */
  paged(rows) {
    const last = Math.max(Math.ceil(rows.length / PAGE_ROWS), 1);
    const page = Math.min(Math.max(Math.floor(Number(this.view.page)) || 1, 1), last);
    const shown = rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS);
    /**
     * @param {string} text
     * @param {number} to
     */
    const link = (text, to) =>
      h(
        "a",
        {
          href: linkTo(this.view, { page: to > 1 ? `${to}` : "" }),
          "aria-disabled": to === page && "true",
          "data-key": `page ${text}`,
        },
        text,
      );
    const first = (page - 1) * PAGE_ROWS + 1;
    const pager = h(
      "nav.pager",
      { "aria-label": "Pages", hidden: last === 1 },
      h(
        "span",
        {},
        `${whole(first)} to ${whole(first + shown.length - 1)} of ${whole(rows.length)}`,
      ),
      h(
        "span.buttons",
        {},
        link("First", 1),
        link("Previous", Math.max(page - 1, 1)),
        link("Next", Math.min(page + 1, last)),
        link("Last", last),
      ),
    );
    return { shown, pager };
  }
}

/**
 * A list that sets one key of the view. It offers the present value even if nothing has that now.
 * @param {import("./view.js").View} view
 * @param {keyof import("./view.js").View} key
 * @param {string} label
 * @param {string[][]} options each a value and its text
 */
export function choice(view, key, label, options) {
  const known = options.some(([value]) => value === view[key]);
  return h(
    "select",
    { name: key, "aria-label": label, "data-key": key },
    [...options, ...(known ? [] : [[view[key], view[key]]])].map(([value, text]) =>
      h("option", { value }, text),
    ),
  );
}
