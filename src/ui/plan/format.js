// Times in the cluster's zone, lengths of time, and amounts.

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

const WEEKDAYS = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** @param {string} zone */
function offsetFormat(zone) {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
  } catch {
    return offsetFormat("UTC"); // the browser's tzdata lacks it
  }
}

export class Clock {
  #format;
  #speedup;
  /** @type {Map<number, number>} */
  #offsets = new Map();

  /** @param {import("./model.js").PlanJson} plan */
  constructor(plan) {
    this.#format = offsetFormat(plan.timeZone);
    this.#speedup = plan.speedup;
    this.zone = this.#format.resolvedOptions().timeZone;
    this.now = plan.now;
  }

  /** @param {number} time */
  offset(time) {
    const quarter = Math.floor(time / 900); // clocks change on one
    let offset = this.#offsets.get(quarter);
    if (offset === undefined) {
      const [, sign, hours, minutes] = /GMT([+-])(\d+):(\d+)/.exec(
        this.#format.format(time * 1000),
      ) ?? ["", "+", "0", "0"];
      offset = Number(`${sign}1`) * (Number(hours) * HOUR + Number(minutes) * MINUTE);
      this.#offsets.set(quarter, offset);
    }
    return offset;
  }

  /** @param {number} time */
  #shown(time) {
    return new Date((time + this.offset(time)) * 1000);
  }

  /**
   * "Tue 4 Mar", with the year if that is far off.
   * @param {number} time
   */
  date(time) {
    const shown = this.#shown(time);
    const year = Math.abs(time - this.now) > 180 * DAY ? ` ${shown.getUTCFullYear()}` : "";
    return `${WEEKDAYS[shown.getUTCDay()]} ${shown.getUTCDate()} ${MONTHS[shown.getUTCMonth()]}${year}`;
  }

  /**
   * @param {number} time
   * @param {boolean} [seconds]
   */
  time(time, seconds = this.#speedup > 1) {
    return this.#shown(time)
      .toISOString()
      .slice(-13, seconds ? -5 : -8);
  }

  /** @param {number} time */
  full(time) {
    return `${this.date(time)} ${this.time(time)}`;
  }

  /**
   * Without the date, if that is today's.
   * @param {number} time
   */
  brief(time) {
    return this.date(time) === this.date(this.now) ? this.time(time) : this.full(time);
  }
}

/**
 * "45 s", "20 min", "6 h", "3 d".
 * @param {number} seconds
 */
export function length(seconds) {
  if (seconds < MINUTE) return `${Math.round(seconds)} s`;
  if (seconds < HOUR) return `${Math.round(seconds / MINUTE)} min`;
  if (seconds < DAY) return `${Math.round(seconds / HOUR)} h`;
  return `${Math.round(seconds / DAY)} d`;
}

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} number */
export function whole(number) {
  return WHOLE.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} amount
 * @param {string} currency
 */
export function money(amount, currency) {
  return `${amount.toFixed(amount && Math.abs(amount) < 0.0995 ? 3 : 2)} ${currency}`;
}

/**
 * "8 x A100, 2 x T4"
 * @param {Iterable<[string, number]>} counts
 */
export function gpuList(counts) {
  return [...counts].map(([type, gpus]) => `${whole(gpus)} x ${type}`).join(", ");
}
