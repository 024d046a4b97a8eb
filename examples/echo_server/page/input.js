// Mouse, touch and keys.

const KEY_PAN = 64;
/** A finger draws only once it has moved this far or lifts, since a second one may follow. */
const TOUCH_SLOP = 8;
/** Wheel travel that doubles the zoom: in pixels, lines and pages, as `deltaMode` counts. */
const WHEEL_DOUBLING = [300, 9, 1];
/** A touchpad reports a pinch as small wheel steps with Ctrl held. */
const PINCH_SPEEDUP = 3;

/** @typedef {[x: number, y: number]} Point */
/** @typedef {"move" | "draw"} Tool */

/**
 * @typedef {object} Actions
 * @property {() => Tool} tool
 * @property {(tool: Tool) => void} setTool
 * @property {(from: Point, to: Point) => void} draw in the world's coordinates
 * @property {(at: Point | undefined) => void} point on the screen, or else in the middle
 */

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/**
 * @param {HTMLCanvasElement} canvas
 * @param {import("./camera.js").Camera} camera
 * @param {Actions} actions
 */
export function listen(canvas, camera, actions) {
  listenToPointers(canvas, camera, actions);
  listenToKeys(canvas, camera, actions);
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const travel = event.deltaY * (event.ctrlKey ? PINCH_SPEEDUP : 1);
      camera.zoomBy(2 ** (-travel / WHEEL_DOUBLING[event.deltaMode]), event.clientX, event.clientY);
    },
    { passive: false },
  );
}

/** @type {typeof listen} */
const listenToPointers = (canvas, camera, actions) => {
  /** @type {Map<number, Point>} */
  const pressed = new Map();
  /** @type {"pan" | "draw" | "undecided"} */
  let gesture = "pan";
  /** @type {(from: Point, to: Point) => void} */
  const draw = (from, to) => actions.draw(camera.toWorld(...from), camera.toWorld(...to));

  canvas.addEventListener("pointerdown", (event) => {
    /** @type {Point} */
    const at = [event.clientX, event.clientY];
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, at);
    actions.point(at);
    if (pressed.size > 1 || event.button !== 0 || actions.tool() === "move") gesture = "pan";
    else gesture = event.pointerType === "touch" ? "undecided" : "draw";
    if (gesture === "draw") draw(at, at);
  });

  canvas.addEventListener("pointermove", (event) => {
    /** @type {Point} */
    const to = [event.clientX, event.clientY];
    const from = pressed.get(event.pointerId);
    actions.point(to);
    if (!from || (gesture === "undecided" && distance(from, to) < TOUCH_SLOP)) return;
    pressed.set(event.pointerId, to);
    const other = [...pressed].find(([id]) => id !== event.pointerId)?.[1];
    if (gesture !== "pan") {
      gesture = "draw";
      draw(from, to);
    } else if (other) {
      camera.pan((from[0] - to[0]) / 2, (from[1] - to[1]) / 2);
      const factor = Math.max(distance(to, other), 1) / Math.max(distance(from, other), 1);
      camera.zoomBy(factor, (to[0] + other[0]) / 2, (to[1] + other[1]) / 2);
    } else {
      camera.pan(from[0] - to[0], from[1] - to[1]);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    const at = pressed.get(event.pointerId);
    if (at && gesture === "undecided") draw(at, at);
    pressed.delete(event.pointerId);
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
};

/** @type {typeof listen} */
const listenToKeys = (canvas, camera, actions) => {
  const drawInTheMiddle = () => actions.draw([camera.x, camera.y], [camera.x, camera.y]);
  addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLInputElement && event.target.type === "text") return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = event.shiftKey ? camera.zoom : KEY_PAN;
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      arrowleft: () => camera.pan(-step, 0),
      arrowright: () => camera.pan(step, 0),
      arrowup: () => camera.pan(0, -step),
      arrowdown: () => camera.pan(0, step),
      "+": () => camera.zoomBy(2),
      "=": () => camera.zoomBy(2),
      "-": () => camera.zoomBy(0.5),
      0: () => camera.moveTo(0, 0),
      m: () => actions.setTool("move"),
      d: () => actions.setTool("draw"),
      enter: event.target === canvas && actions.tool() === "draw" ? drawInTheMiddle : undefined,
    };
    const action = keys[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    actions.point(undefined);
    action();
  });
};
