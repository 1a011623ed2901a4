// The page as a whole: its heading, warnings, totals, filters and tabs.

import { capacitySection } from "./capacity.js";
import { detailsPanel } from "./details.js";
import { h } from "./dom.js";
import { HOUR, count, length, whole } from "./format.js";
import { choice, compareNames } from "./frame.js";
import { jobsTab } from "./jobs.js";
import { STATES } from "./model.js";
import { matchingNodes, nodesTab } from "./nodes.js";
import { teamUses, teamsTab } from "./teams.js";
import { NO_FILTER, isFiltered, linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */

/**
 * @param {Frame | undefined} frame
 * @param {string} failure
 */
function heading(frame, failure) {
  const { clock, plan } = frame?.model ?? {};
  const [state, word] = failure
    ? ["stale", frame ? "Stale" : "No data"]
    : plan?.planner === "Absent"
      ? ["stale", "Not planning"]
      : ["live", frame ? "Live" : "Loading"];
  return h(
    "header",
    {},
    h("h1", {}, "The plan", h("small", {}, "andreas")),
    h(
      `p.${state}`,
      { id: "status" },
      h("b", {}, word),
      clock &&
        ` ${failure ? "as of " : ""}${clock.date(clock.now)} ${clock.time(clock.now, true)} ${clock.zone}`,
    ),
  );
}

/**
 * @param {Frame | undefined} frame
 * @param {string} failure
 */
function warnings(frame, failure) {
  const list = [];
  if (failure) {
    const kept = frame ? " This is the last plan that it gave, and may be out of date." : "";
    list.push(h("p.warning", {}, h("b", {}, `${failure}.`), `${kept} The page keeps trying.`));
  } else if (frame?.model.plan.planner === "Absent") {
    const unplanned = frame.model.plan.jobs.filter((job) => job.state === "Unplanned").length;
    const href = linkTo(frame.view, { ...NO_FILTER, state: "unplanned", tab: "" });
    list.push(
      h(
        "p.warning",
        {},
        h("b", {}, "No replica is planning."),
        " Nothing will be started or stopped, and the plans below are as they were last recorded. ",
        unplanned > 0 &&
          h("a", { href, "data-key": "unplanned" }, `Never planned: ${count(unplanned, "job")}`),
      ),
    );
  } else if (frame?.model.plan.planner === "DryRun") {
    list.push(
      h(
        "p.warning",
        {},
        h("b", {}, "This is a dry run."),
        " Its plans go to its log, and not here.",
      ),
    );
  }
  return h("div", { id: "warnings", role: "alert" }, list);
}

/** @param {Frame} frame */
function totals({ model, view }) {
  /**
   * @param {boolean} closed
   * @param {"used" | "gpus"} what
   */
  const gpus = (closed, what) =>
    model.stocks.reduce((sum, stock) => sum + (stock.closed === closed ? stock[what] : 0), 0);
  const jobs = model.matching({ ...view, state: "" });
  const tiles = ["running", "waiting", "risk", "unplanned"].map((state) => {
    const number = jobs.filter(STATES[state].has).length;
    const chosen = view.state === state;
    return h(
      `a.tile.${state === "risk" && number ? "bad" : ""}`,
      {
        href: linkTo(view, { state: chosen ? "" : state, page: "" }),
        "aria-current": chosen && "true",
        "data-key": `total ${state}`,
      },
      h("b", {}, whole(number)),
      STATES[state].label,
    );
  });
  return h(
    "div.tiles",
    {},
    h(
      "a.tile",
      { href: linkTo(view, { tab: "nodes", page: "" }), "data-key": "total gpus" },
      h("b", {}, whole(gpus(false, "used")), h("small", {}, ` of ${whole(gpus(false, "gpus"))}`)),
      "GPUs in use",
      gpus(true, "gpus") > 0 &&
        `, and ${whole(gpus(true, "used"))} of ${whole(gpus(true, "gpus"))} on closed nodes`,
    ),
    tiles,
  );
}

/** @param {Frame} frame */
function filters({ model, view, teams }) {
  /**
   * @param {string} any
   * @param {string[]} names
   */
  const named = (any, names) => [
    ["", any],
    ...[...new Set(names)].sort(compareNames).map((name) => [name, name]),
  ];
  const states = Object.entries(STATES).map(([value, { label }]) => [value, label]);
  return h(
    "div.filters",
    { role: "search" },
    h("input", {
      type: "search",
      name: "q",
      placeholder: "Find a job, pod or node ( / )",
      "aria-label": "Search",
      autocomplete: "off",
      autocapitalize: "none",
      spellcheck: "false",
      "data-key": "q",
    }),
    choice(view, "team", "Team", named("All teams", teams)),
    choice(
      view,
      "namespace",
      "Namespace",
      named(
        "All namespaces",
        model.plan.jobs.map((job) => job.namespace),
      ),
    ),
    choice(
      view,
      "type",
      "GPU type",
      named(
        "All GPU types",
        model.stocks.map((stock) => stock.type),
      ),
    ),
    choice(view, "state", "State", [["", "All states"], ...states]),
    h(
      "a",
      { href: linkTo(view, NO_FILTER), hidden: !isFiltered(view), "data-key": "clear" },
      "Clear",
    ),
  );
}

/** @param {Frame} frame */
function tabs(frame) {
  const { view } = frame;
  const nodes = matchingNodes(frame);
  const uses = teamUses(frame);
  const all = [
    { tab: "", label: "Jobs", rows: frame.jobs.size, draw: () => jobsTab(frame) },
    { tab: "nodes", label: "Nodes", rows: nodes.length, draw: () => nodesTab(frame, nodes) },
    { tab: "teams", label: "Teams", rows: uses.length, draw: () => teamsTab(frame, uses) },
  ];
  const current = all.find(({ tab }) => tab === view.tab) ?? all[0];
  const links = all.map(({ tab, label, rows }) =>
    h(
      "a",
      {
        href: linkTo(view, { tab, page: "" }),
        "aria-current": tab === current.tab && "true",
        "data-key": label,
      },
      `${label} `,
      h("small", {}, whole(rows)),
    ),
  );
  return h(
    "section.card",
    { id: "tables", "aria-label": current.label },
    h("nav.tabs", { "aria-label": "Tables" }, links),
    current.draw(),
  );
}

/**
 * What is searched for comes right below the search.
 * @param {Frame} frame
 */
function sections(frame) {
  const both = [capacitySection(frame), tabs(frame)];
  return frame.view.q || frame.view.state ? both.reverse() : both;
}

/** @param {Frame} frame */
function footer({ model }) {
  return h(
    "footer.note",
    {},
    h("span.keys", {}, "Keys: / search, + and − zoom, [ and ] move, 0 back to now, Esc close. "),
    "The address is a link to this view. ",
    h("a", { href: "plan.json", "data-key": "json" }, "plan.json"),
    model.plan.speedup > 1 &&
      `. Simulated: an hour of a job's run time or deadline takes ${length(HOUR / model.plan.speedup)} on this clock.`,
  );
}

/**
 * @param {Frame | undefined} frame undefined until the first answer
 * @param {string} failure why the last request failed, or ""
 */
export function page(frame, failure) {
  const main = h(
    "main",
    {},
    heading(frame, failure),
    warnings(frame, failure),
    frame && [totals(frame), filters(frame), ...sections(frame), footer(frame)],
  );
  return frame ? [main, detailsPanel(frame)] : [main];
}
