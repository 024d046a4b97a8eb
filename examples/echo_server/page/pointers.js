// The mouse, the wheel and fingers.

/** A finger that has moved less than this has tapped. */
const TOUCH_SLOP = 8;
/** A second finger makes a pinch of a stroke, unless that has gone both this far and this long. */
const STROKE_PIXELS = 48;
const STROKE_MS = 400;
/** Wheel travel that doubles the zoom: in pixels, lines and pages, as `deltaMode` counts. */
const WHEEL_DOUBLING = [300, 9, 1];
/** A touchpad reports a pinch as small wheel steps with Ctrl held. */
const PINCH_SPEEDUP = 3;

/** @typedef {[x: number, y: number]} Point */

/**
 * @typedef {object} Actions
 * @property {() => import("./toolbar.js").Tool} tool
 * @property {(from: Point, to: Point) => void} draw adds to the stroke, in the world's coordinates
 * @property {() => void} commit lets the stroke so far be sent
 * @property {() => void} lift ends the stroke, and drops the rest
 * @property {(text: string) => void} warn
 * @property {(at: Point) => void} inspect in the world's coordinates
 * @property {(at: Point | undefined) => void} point on the screen, or else in the middle
 */

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @type {(event: MouseEvent) => Point} */
const placeOf = (event) => [event.clientX, event.clientY];

/**
 * Listens on the whole window, since a pinch may start on a panel.
 * @param {HTMLCanvasElement} canvas
 * @param {import("./camera.js").Camera} camera
 * @param {Actions} actions
 */
export function listenToPointers(canvas, camera, actions) {
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  /**
   * What the first pointer began. A "sketch" is a finger's stroke, and is not sent until it ends.
   * @type {"panel" | "pan" | "draw" | "sketch" | "inspect"}
   */
  let gesture = "pan";
  let [began, travelled] = [0, 0];
  /** @type {(from: Point, to: Point) => void} */
  const draw = (from, to) => {
    actions.draw(camera.toWorld(...from), camera.toWorld(...to));
    if (gesture === "draw") actions.commit();
  };
  /** @param {PointerEvent} event */
  const interrupt = (event) => {
    const isSlow = event.timeStamp - began > STROKE_MS;
    if (isSlow && travelled > STROKE_PIXELS) actions.commit();
    else if (isSlow && travelled > 0 && gesture === "sketch") actions.warn("Another touch cancelled that stroke.");
    actions.lift();
    gesture = "pan";
  };

  addEventListener("pointerdown", (event) => {
    const [at, isTouch, tool] = [placeOf(event), event.pointerType === "touch", actions.tool()];
    if (event.target !== canvas && !isTouch) return;
    // The browser may have kept the end of an earlier gesture to itself.
    if (event.isPrimary) pressed.clear();
    pressed.set(event.pointerId, at);
    if (pressed.size > 1) return interrupt(event);
    [gesture, began, travelled] = ["panel", event.timeStamp, 0];
    if (event.target !== canvas) return;
    canvas.setPointerCapture(event.pointerId);
    camera.settle();
    actions.point(at);
    if (event.button !== 0 || tool === "move") gesture = "pan";
    else if (tool === "who") gesture = "inspect";
    else gesture = isTouch ? "sketch" : "draw";
    if (gesture === "draw") draw(at, at);
  });

  addEventListener("pointermove", (event) => {
    const [from, to] = [pressed.get(event.pointerId), placeOf(event)];
    if (event.target === canvas) actions.point(to);
    if (!from) return;
    const mayBeTap = travelled === 0 && (gesture === "sketch" || gesture === "inspect");
    if (mayBeTap && distance(from, to) < TOUCH_SLOP) return;
    pressed.set(event.pointerId, to);
    travelled += distance(from, to);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (gesture === "draw" || gesture === "sketch") {
      draw(from, to);
    } else if (other) {
      camera.pan((from[0] - to[0]) / 2, (from[1] - to[1]) / 2);
      const factor = Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1);
      camera.zoomBy(factor, (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
    } else if (gesture !== "panel") {
      camera.pan(from[0] - to[0], from[1] - to[1]);
    }
  });

  addEventListener("pointerup", (event) => {
    const at = pressed.get(event.pointerId);
    if (!at) return;
    pressed.delete(event.pointerId);
    if (travelled === 0 && gesture === "sketch") draw(at, at);
    if (travelled === 0 && gesture === "inspect") actions.inspect(camera.toWorld(...at));
    actions.commit();
    actions.lift();
  });
  addEventListener("pointercancel", (event) => pressed.delete(event.pointerId) && interrupt(event));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());

  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    if (event.target !== canvas && !event.ctrlKey) return;
    event.preventDefault();
    // Firefox chooses the unit of `deltaY` by whether `deltaMode` has been read.
    const doubling = WHEEL_DOUBLING[event.deltaMode] / (event.ctrlKey ? PINCH_SPEEDUP : 1);
    camera.zoomBy(2 ** (-event.deltaY / doubling), ...placeOf(event));
  };
  addEventListener("wheel", onWheel, { passive: false });
}
