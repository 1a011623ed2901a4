// The table of teams: what each holds and waits for, with those below it.

import { h } from "./dom.js";
import { count, gpuList, money, whole } from "./format.js";
import { addTo, firstGpus, hasEnded, isPlaced } from "./model.js";
import { linkTo } from "./view.js";

/** @typedef {import("./frame.js").Frame} Frame */

class Use {
  /** @type {Map<string, number>} */
  held = new Map();
  running = 0;
  waiting = 0;
  gpusWanted = 0;
  atRisk = 0;
  bill = 0;

  /** @param {import("./model.js").Job} job */
  add(job) {
    const gpus = firstGpus(job);
    if (isPlaced(job)) {
      this.running++;
      for (const [type, number] of gpus) addTo(this.held, type, number);
    } else {
      this.waiting++;
      this.gpusWanted += total(gpus) || (job.gpusAsked ?? 0);
    }
    this.atRisk += Number(Boolean(job.atRisk));
    this.bill += job.plan?.bill ?? 0;
  }
}

/** @param {Map<string, number>} gpus */
function total(gpus) {
  return [...gpus.values()].reduce((a, b) => a + b, 0);
}

/**
 * @param {Frame} frame
 * @param {string} name
 * @param {Use} use
 */
function teamRow(frame, name, use) {
  const { model, view } = frame;
  const team = model.plan.teams.find((each) => each.name === name);
  const all = model.stocks.reduce(
    (sum, each) => sum + (!view.type || each.type === view.type ? each.gpus : 0),
    0,
  );
  const share = all ? (100 * total(use.held)) / all : 0;
  const terms = [
    gpuList(Object.entries(team?.guaranteed ?? {})),
    team?.maxGpus !== undefined && `at most ${count(team.maxGpus, "GPU")}`,
  ];
  /**
   * @param {string} label
   * @param {...import("./dom.js").Child} children
   */
  const cell = (label, ...children) => h("td", { "data-label": label }, h("span", {}, ...children));
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row", style: `text-indent:${model.lineage(name).length - 1}em` },
      h(`i.swatch.running.${frame.colourOf(name)}`),
      h(
        "a",
        { href: linkTo(view, { team: name, tab: "", page: "" }), "data-key": `team ${name}` },
        name,
      ),
    ),
    cell(
      "Share of GPUs",
      h(
        "span.meter",
        {},
        h(`i.${frame.colourOf(name)}`, { style: `width:${Math.min(share, 100).toFixed(1)}%` }),
      ),
      share > 0 && share < 1 ? "under 1%" : `${whole(share)}%`,
    ),
    cell("Holds", gpuList([...use.held].sort()) || "none"),
    cell("Guaranteed", terms.filter(Boolean).join("; ") || "none"),
    cell("Running", count(use.running, "job")),
    cell(
      "Waiting",
      count(use.waiting, "job"),
      use.waiting > 0 && `, for ${count(use.gpusWanted, "GPU")}`,
    ),
    cell("At risk", use.atRisk ? h("b.bad", {}, whole(use.atRisk)) : "0"),
    cell("Expected bill", money(use.bill, model.plan.currency)),
  );
}

/**
 * Each team that is configured or has a job that matches, after its parent.
 * @param {Frame} frame
 */
export function teamUses(frame) {
  const { model, view } = frame;
  const configured = model.plan.teams.filter(
    (team) => !view.team || model.lineage(team.name).includes(view.team),
  );
  const uses = new Map(configured.map((team) => [team.name, new Use()]));
  for (const job of frame.jobs) {
    for (const team of hasEnded(job) ? [] : model.lineage(job.team)) {
      if (!uses.has(team)) uses.set(team, new Use());
      uses.get(team)?.add(job);
    }
  }
  /** @param {string} team */
  const path = (team) => model.lineage(team).reverse().join("\0");
  return [...uses].sort(([a], [b]) => (path(a) < path(b) ? -1 : 1));
}

/**
 * @param {Frame} frame
 * @param {[string, Use][]} uses
 */
export function teamsTab(frame, uses) {
  const { shown, pager } = frame.paged(uses);
  const columns = [
    "Team",
    "Share of GPUs",
    "Holds",
    "Guaranteed",
    "Running",
    "Waiting",
    "At risk",
    "Expected bill",
  ];
  return h(
    "div",
    { id: "teams" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map((text) => h("th", { scope: "col" }, text)),
        ),
      ),
      h(
        "tbody",
        {},
        shown.map(([name, use]) => teamRow(frame, name, use)),
      ),
    ),
    h(
      "p.note",
      {},
      "Of the jobs that match the filters and have not ended, a team's with those of the teams below it. ",
      "The bill is electricity and rent, from each job's start to its end.",
    ),
    pager,
  );
}
