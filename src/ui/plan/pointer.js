// Tooltips, and zooming by a drag across a chart.

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
const MARGIN = 8;
const LEAST_DRAG = 8;

export function hideTip() {
  tip.hidden = true;
}

/**
 * Below the point, or else above it, and whole within the window.
 * @param {EventTarget | null} target
 * @param {{x: number, top: number, bottom: number}} point
 */
function showTip(target, { x, top, bottom }) {
  const text = target instanceof Element && target.closest("[data-tip]")?.getAttribute("data-tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth, offsetHeight } = tip;
  const fits = bottom + offsetHeight + 2 * MARGIN < clientHeight;
  tip.style.left = `${Math.max(Math.min(x, clientWidth - offsetWidth - MARGIN), MARGIN)}px`;
  tip.style.top = `${Math.max(fits ? bottom + MARGIN : top - offsetHeight - MARGIN, MARGIN)}px`;
}

export function showTips() {
  addEventListener("pointermove", ({ target, x, y, buttons, pointerType }) => {
    if (buttons || pointerType !== "mouse") hideTip();
    else showTip(target, { x, top: y, bottom: y + MARGIN });
  });
  // A finger has no hover, and a pod has no panel.
  addEventListener("click", ({ target, x, y }) => {
    if (target instanceof Element && target.closest("div.bar"))
      showTip(target, { x, top: y, bottom: y });
    else hideTip();
  });
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element) || !target.matches(":focus-visible")) return hideTip();
    const { left, top, bottom } = target.getBoundingClientRect();
    showTip(target, { x: left, top, bottom });
  });
  addEventListener("scroll", hideTip);
}

/** @param {(from: number, to: number) => void} onDrag gets shares of the chart's width */
export function watchDrags(onDrag) {
  const band = document.createElement("div");
  band.id = "band";
  addEventListener("pointerdown", (down) => {
    const track = down.target instanceof Element && down.target.closest(".track");
    if (!track || down.button || down.pointerType !== "mouse") return;
    const box = track.getBoundingClientRect();
    const dragging = new AbortController();
    /** @param {PointerEvent} event */
    const ends = ({ x }) =>
      [down.x, Math.min(Math.max(x, box.left), box.right)].sort((a, b) => a - b);
    /** @param {PointerEvent} event */
    const move = (event) => {
      const [left, right] = ends(event);
      band.style.cssText = `left:${left}px;width:${right - left}px;top:${box.top}px;height:${box.height}px`;
      if (right - left >= LEAST_DRAG) document.body.append(band);
    };
    /** @param {PointerEvent} event */
    const release = (event) => {
      const [left, right] = ends(event);
      dragging.abort();
      band.remove();
      if (event.type === "pointerup" && right - left >= LEAST_DRAG) {
        onDrag((left - box.left) / box.width, (right - box.left) / box.width);
      }
    };
    addEventListener("pointermove", move, { signal: dragging.signal });
    addEventListener("pointerup", release, { signal: dragging.signal });
    addEventListener("pointercancel", release, { signal: dragging.signal });
  });
}
