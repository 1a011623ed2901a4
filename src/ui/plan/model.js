// /plan.json, and what the page works out from it. docs/plan-page.md describes the format.

import { Clock, count, gpuList } from "./format.js";

/** @typedef {{gpuType: string, gpus: number, start: number, finish?: number}} Leg */
/**
 * @typedef {object} Plan
 * @property {number} [start]
 * @property {number} [finish]
 * @property {number} [finish90]
 * @property {string} [chance]
 * @property {number} [kWh]
 * @property {number} [bill]
 * @property {number} [rent]
 * @property {{name: string, gpus: number}[]} nodes
 * @property {Leg[]} legs
 */
/**
 * @typedef {object} Job
 * @property {string} uid
 * @property {string} kind
 * @property {string} namespace
 * @property {string} name
 * @property {string} team
 * @property {string} state
 * @property {string} [group]
 * @property {string} [reason]
 * @property {string} [message]
 * @property {string} [hindrance]
 * @property {number} [created]
 * @property {number} [gpusAsked]
 * @property {number} [deadline]
 * @property {number} [ended]
 * @property {boolean} [atRisk]
 * @property {Plan} [plan]
 */
/**
 * @typedef {object} Pod
 * @property {string} namespace
 * @property {string} name
 * @property {string} gpuType
 * @property {number} gpus
 * @property {string} [job]
 * @property {boolean} [otherScheduler]
 * @property {number} [created]
 * @property {number} [terminatingUntil]
 */
/**
 * @typedef {object} GpuNode
 * @property {string} name
 * @property {string} [closed]
 * @property {boolean} [tainted]
 * @property {string} [fault]
 * @property {string} [rentedFrom]
 * @property {{gpuType: string, gpus: number}[]} gpus
 * @property {Pod[]} pods
 */
/** @typedef {{name: string, parent?: string, guaranteed: Record<string, number>, maxGpus?: number}} Team */
/** @typedef {{name: string, from: number, to: number, gpus: Record<string, number>, maintenance?: boolean}} Reservation */
/**
 * @typedef {object} PlanJson
 * @property {number} version
 * @property {number} now
 * @property {"Active" | "Absent" | "DryRun"} planner
 * @property {string} timeZone
 * @property {string} currency
 * @property {number} speedup
 * @property {[number, number][]} prices
 * @property {number} pricesUntil
 * @property {Team[]} teams
 * @property {Reservation[]} reservations
 * @property {{name: string, gpuType: string, gpusToAdd?: number}[]} pools
 * @property {GpuNode[]} nodes
 * @property {Job[]} jobs
 */

/**
 * So many GPUs for a time. It is a job's, or else a pod's that no plan covers.
 * @typedef {object} Holding
 * @property {"running" | "planned" | "other" | "terminating"} kind
 * @property {string} type
 * @property {number} gpus
 * @property {number} from
 * @property {number} to Infinity if no end is known
 * @property {Job} [job]
 * @property {Pod} [pod]
 */
/**
 * The GPUs of one type, on the nodes that are open or on those that are closed.
 * @typedef {object} Stock
 * @property {string} type
 * @property {boolean} closed
 * @property {number} gpus
 * @property {number} toAdd by an autoscaler
 * @property {number} used by pods, now
 * @property {Holding[]} holdings
 */

export const FORMAT_VERSION = 1;

const ENDED = new Set(["Succeeded", "Failed", "Cancelled"]);

/** @param {Job} job */
export const hasEnded = (job) => ENDED.has(job.state);
/** @param {Job} job */
export const isPlaced = (job) => Boolean(job.plan?.nodes.length);
/** @param {Job} job */
export const idOf = (job) => `${job.namespace}/${job.kind.toLowerCase()}/${job.name}`;

/** @type {Record<string, {label: string, has: (job: Job) => boolean}>} */
export const STATES = {
  running: { label: "Running", has: isPlaced },
  waiting: { label: "Waiting", has: (job) => !isPlaced(job) && Boolean(job.plan) },
  risk: { label: "Deadline at risk", has: (job) => Boolean(job.atRisk) },
  unplanned: { label: "Without a plan", has: (job) => !job.plan && !hasEnded(job) },
  ended: { label: "Ended in the last day", has: hasEnded },
};

/**
 * @template K
 * @param {Map<K, number>} sums
 * @param {K} key
 * @param {number} amount
 */
export function addTo(sums, key, amount) {
  sums.set(key, (sums.get(key) ?? 0) + amount);
}

/**
 * The GPUs that it has, or is to start with, by type.
 * @param {Job} job
 */
export function firstGpus(job) {
  const legs = job.plan?.legs ?? [];
  /** @type {Map<string, number>} */
  const gpus = new Map();
  for (const leg of legs) if (leg.start === legs[0].start) addTo(gpus, leg.gpuType, leg.gpus);
  return gpus;
}

/** @param {Job} job */
export function sizeOf(job) {
  return job.plan ? gpuList(firstGpus(job)) : count(job.gpusAsked ?? 0, "GPU");
}

/**
 * A job that overruns lasts until now, and one that is overdue begins now.
 * @param {Job} job
 * @param {number} now
 * @returns {Holding[]}
 */
export function holdingsOf(job, now) {
  return (job.plan?.legs ?? []).map((leg, _, [first]) => {
    const runs = job.state === "Running" && leg.start === first.start;
    const from = runs ? Math.min(leg.start || now, now) : Math.max(leg.start, now);
    const to = Math.max(leg.finish ?? Infinity, from, now);
    return { kind: runs ? "running" : "planned", type: leg.gpuType, gpus: leg.gpus, from, to, job };
  });
}

export class Model {
  /** @type {Map<string, Stock>} */
  #stocks = new Map();
  /** @type {Map<string, {job: Job, gpus: number}[]>} by node */
  #promises = new Map();
  /** @type {Map<Job, string>} */
  #words = new Map();

  /** @param {PlanJson} plan */
  constructor(plan) {
    this.plan = plan;
    this.now = plan.now;
    this.clock = new Clock(plan);
    this.jobs = new Map(plan.jobs.map((job) => [job.uid, job]));
    this.nodes = new Map(plan.nodes.map((node) => [node.name, node]));
    this.parents = new Map(plan.teams.map((team) => [team.name, team.parent]));
    for (const pool of plan.pools) this.#stock(pool.gpuType, false).toAdd += pool.gpusToAdd ?? 0;
    for (const job of plan.jobs) this.#addJob(job);
    for (const node of plan.nodes) this.#addNode(node);
    this.stocks = [...this.#stocks.values()].sort(
      (a, b) => a.type.localeCompare(b.type) || Number(a.closed) - Number(b.closed),
    );
    for (const stock of this.stocks) stock.holdings.sort(byStart);
  }

  /**
   * @param {string} type
   * @param {boolean} closed
   */
  #stock(type, closed) {
    const key = `${closed} ${type}`;
    const stock = this.#stocks.get(key) ?? {
      type,
      closed,
      gpus: 0,
      toAdd: 0,
      used: 0,
      holdings: [],
    };
    this.#stocks.set(key, stock);
    return stock;
  }

  /**
   * The job in whose plan the pod runs.
   * @param {Pod} pod
   */
  #jobOf(pod) {
    const job = this.jobs.get(pod.job ?? "");
    return job && isPlaced(job) && !pod.terminatingUntil ? job : undefined;
  }

  /**
   * @param {Pod} pod
   * @returns {Holding}
   */
  #unplannedHolding(pod) {
    return {
      kind: pod.terminatingUntil ? "terminating" : "other",
      type: pod.gpuType,
      gpus: pod.gpus,
      from: Math.min(pod.created ?? 0, this.now),
      to: pod.terminatingUntil ? this.now : Infinity,
      pod,
    };
  }

  /**
   * An operator's pods do not name their job if it began while andreas was away.
   * @param {GpuNode} node
   */
  #adoptPods(node) {
    /** @type {Map<Job | undefined, number>} */
    const room = new Map();
    for (const { job, gpus } of this.#promises.get(node.name) ?? []) addTo(room, job, gpus);
    for (const pod of node.pods) addTo(room, this.#jobOf(pod), -pod.gpus);
    for (const pod of node.pods) {
      if (pod.otherScheduler || pod.terminatingUntil || this.jobs.has(pod.job ?? "")) continue;
      const [owner] =
        [...room].find(
          ([job, gpus]) =>
            job?.state === "Running" && job.namespace === pod.namespace && gpus >= pod.gpus,
        ) ?? [];
      pod.job = owner?.uid;
      addTo(room, owner, -pod.gpus);
    }
  }

  /** @param {GpuNode} node */
  #addNode(node) {
    this.#adoptPods(node);
    const closed = Boolean(node.closed);
    for (const { gpuType, gpus } of node.gpus) this.#stock(gpuType, closed).gpus += gpus;
    for (const pod of node.pods) {
      const stock = this.#stock(pod.gpuType, closed);
      stock.used += pod.gpus;
      if (!this.#jobOf(pod)) stock.holdings.push(this.#unplannedHolding(pod));
    }
  }

  /** @param {Job} job */
  #addJob(job) {
    /** @type {Map<string, number>} */
    const onClosed = new Map();
    const types = firstGpus(job);
    for (const { name, gpus } of job.plan?.nodes ?? []) {
      const node = this.nodes.get(name);
      const type = node?.closed && node.gpus.find((each) => types.has(each.gpuType));
      if (type) addTo(onClosed, type.gpuType, gpus);
      const promises = this.#promises.get(name) ?? [];
      this.#promises.set(name, promises);
      promises.push({ job, gpus });
    }
    for (const holding of holdingsOf(job, this.now)) {
      const closed = Math.min(onClosed.get(holding.type) ?? 0, holding.gpus);
      onClosed.delete(holding.type);
      if (closed) this.#stock(holding.type, true).holdings.push({ ...holding, gpus: closed });
      if (closed < holding.gpus) {
        this.#stock(holding.type, false).holdings.push({ ...holding, gpus: holding.gpus - closed });
      }
    }
  }

  /**
   * Its pods, and the GPUs that are kept there for pods yet to be bound.
   * @param {GpuNode} node
   */
  holdingsOn(node) {
    /** @type {Map<Job, number>} */
    const bound = new Map();
    /** @type {Map<Job, number>} */
    const promised = new Map();
    const holdings = [];
    for (const pod of node.pods) {
      const job = this.#jobOf(pod);
      if (job) addTo(bound, job, pod.gpus);
      else holdings.push(this.#unplannedHolding(pod));
    }
    for (const { job, gpus } of this.#promises.get(node.name) ?? []) addTo(promised, job, gpus);
    for (const job of new Set([...bound.keys(), ...promised.keys()])) {
      const gpus = Math.max(bound.get(job) ?? 0, promised.get(job) ?? 0);
      holdings.push({ ...holdingsOf(job, this.now)[0], gpus });
    }
    return holdings.sort(byStart);
  }

  /**
   * The team and those above it.
   * @param {string} team
   */
  lineage(team) {
    const teams = [];
    for (let name = team; name; name = this.parents.get(name) ?? "") teams.push(name);
    return teams;
  }

  /** @param {Job} job */
  #wordsOf(job) {
    let words = this.#words.get(job);
    if (words === undefined) {
      const { namespace, name, kind, team, group, state, reason, plan } = job;
      const places = [...firstGpus(job).keys(), ...(plan?.nodes ?? []).map((node) => node.name)];
      words = [`${namespace}/${name}`, kind, team, group, state, reason, ...places].join(" ");
      this.#words.set(job, (words = words.toLowerCase()));
    }
    return words;
  }

  /**
   * Jobs that have ended are left out unless they are asked or searched for.
   * @param {import("./view.js").View} view
   */
  matching(view) {
    const words = wordsOf(view.q);
    const state = Object.hasOwn(STATES, view.state) ? STATES[view.state] : undefined;
    return this.plan.jobs.filter(
      (job) =>
        (state ? state.has(job) : words.length > 0 || !hasEnded(job)) &&
        (!view.namespace || job.namespace === view.namespace) &&
        (!view.team || this.lineage(job.team).includes(view.team)) &&
        (!view.type || job.plan?.legs.some((leg) => leg.gpuType === view.type)) &&
        words.every((word) => this.#wordsOf(job).includes(word)),
    );
  }
}

/** @param {string} query */
export function wordsOf(query) {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/**
 * @param {Holding} a
 * @param {Holding} b
 */
function byStart(a, b) {
  return a.from - b.from || Number(b.to > a.to) - Number(a.to > b.to);
}
