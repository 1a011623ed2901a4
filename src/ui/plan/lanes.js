// Lays holdings out with one lane for each GPU, and adds them up over time.

/** @typedef {import("./model.js").Holding} Holding */
/** @typedef {{holding: Holding, lane: number, lanes: number}} Piece */

/**
 * The runs of lanes that are free at this time. The last has no end.
 * @param {number[]} busyUntil by lane
 * @param {number} time
 */
function freeRuns(busyUntil, time) {
  const runs = [];
  for (let lane = 0, first = 0; lane <= busyUntil.length; lane++) {
    if (lane === busyUntil.length) runs.push({ lane: first, lanes: Infinity });
    else if (busyUntil[lane] > time) {
      if (lane > first) runs.push({ lane: first, lanes: lane - first });
      first = lane + 1;
    }
  }
  return runs;
}

/**
 * A holding is in one piece wherever that needs no lane beyond the capacity.
 * @param {Holding[]} holdings in the order of their starts
 * @param {number} capacity
 */
export function layOut(holdings, capacity) {
  /** @type {number[]} */
  const busyUntil = [];
  /** @type {Piece[]} */
  const pieces = [];
  for (const holding of holdings) {
    let left = holding.gpus;
    const runs = freeRuns(busyUntil, holding.from);
    const whole = runs.find((run) => run.lanes >= left && run.lane + left <= capacity);
    for (const run of whole ? [whole] : runs) {
      const lanes = Math.min(run.lanes, left);
      if (!lanes) break;
      pieces.push({ holding, lane: run.lane, lanes });
      for (let i = 0; i < lanes; i++) busyUntil[run.lane + i] = holding.to;
      left -= lanes;
    }
  }
  return { pieces, lanes: Math.max(busyUntil.length, capacity, 1) };
}

/**
 * The most GPUs that are held at once, from this time on.
 * @param {Holding[]} holdings
 * @param {number} from
 */
export function peakFrom(holdings, from) {
  const changes = [];
  for (const holding of holdings) {
    if (holding.to <= Math.max(holding.from, from)) continue;
    changes.push([Math.max(holding.from, from), holding.gpus]);
    if (holding.to < Infinity) changes.push([holding.to, -holding.gpus]);
  }
  let held = 0;
  let peak = 0;
  for (const [, gpus] of changes.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    held += gpus;
    peak = Math.max(peak, held);
  }
  return peak;
}

/**
 * The GPUs held at the middle of each of so many equal steps.
 * @param {Holding[]} holdings
 * @param {{from: number, to: number}} range
 * @param {number} steps
 */
export function sample(holdings, range, steps) {
  const levels = new Array(steps + 1).fill(0);
  /** @param {number} time */
  const stepAt = (time) =>
    Math.min(
      Math.max(Math.round(((time - range.from) / (range.to - range.from)) * steps), 0),
      steps,
    );
  for (const holding of holdings) {
    levels[stepAt(holding.from)] += holding.gpus;
    levels[stepAt(holding.to)] -= holding.gpus;
  }
  for (let step = 1; step < steps; step++) levels[step] += levels[step - 1];
  return /** @type {number[]} */ (levels.slice(0, steps));
}
