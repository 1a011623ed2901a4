// Keeps asking for /plan.json, whatever the answers.

import { FORMAT_VERSION } from "./model.js";

const LEAST_PAUSE_MS = 2000;
const MOST_PAUSE_MS = 15000;
const TIMEOUT_MS = 15000;
// A large cluster is asked less often, so that an open page takes little of andreas's time.
const PAUSE_PER_ANSWER_TIME = 10;

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined; // a proxy's page for signing in, say
  }
}

/** @returns {Promise<import("./model.js").PlanJson>} */
async function ask() {
  let status, body;
  try {
    const reply = await fetch("plan.json", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    status = reply.status;
    body = await reply.text();
  } catch (cause) {
    throw new Error("andreas does not answer", { cause });
  }
  if (status === 503) throw new Error("andreas is starting, or cannot reach the cluster");
  if (status !== 200) throw new Error(`The server answers with status ${status}`);
  const plan = parse(body);
  if (!plan?.version) throw new Error("The answer is not a plan");
  if (plan.version !== FORMAT_VERSION)
    throw new Error("andreas has been upgraded: reload this page");
  return plan;
}

/** @param {number} ms */
async function pause(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  if (document.hidden) {
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true }),
    );
  }
}

/**
 * @param {(plan: import("./model.js").PlanJson) => void} onPlan
 * @param {(cause: string) => void} onFailure
 */
export async function poll(onPlan, onFailure) {
  for (;;) {
    const began = performance.now();
    let pauseMs = LEAST_PAUSE_MS;
    try {
      const plan = await ask();
      pauseMs = Math.max(pauseMs, (performance.now() - began) * PAUSE_PER_ANSWER_TIME);
      onPlan(plan);
    } catch (error) {
      onFailure(error instanceof Error ? error.message : `${error}`);
    }
    await pause(Math.min(pauseMs, MOST_PAUSE_MS));
  }
}
