// What the reader has chosen to see. All of it is in the address, so any view is a link.

const KEYS = /** @type {const} */ ([
  "q",
  "team",
  "namespace",
  "type",
  "state",
  "tab",
  "sort",
  "page",
  "span",
  "from",
  "job",
]);

/** @typedef {Record<(typeof KEYS)[number], string>} View */

export const NO_FILTER = { q: "", team: "", namespace: "", type: "", state: "", page: "" };

export function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {View} */ (Object.fromEntries(KEYS.map((key) => [key, given.get(key) ?? ""])));
}

/**
 * @param {View} view
 * @param {Partial<View>} changes
 */
export function linkTo(view, changes) {
  const chosen = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(chosen).toString().replaceAll("%2F", "/")}`;
}

/** @param {View} view */
export function isFiltered(view) {
  return Boolean(view.q || view.team || view.namespace || view.type || view.state);
}
