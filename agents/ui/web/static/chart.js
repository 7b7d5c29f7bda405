// A replay's chart: the locked cards as an area, and the agent's value as a line.

import { byId } from "./board.js";

/** `blamed` lists the spans of moves, first and last, in each of which a win was thrown away. */
export function drawChart(frames, blamed) {
  const x = (index) => index / (frames.length - 1 || 1);
  const points = (heights) =>
    heights.flatMap((height, index) => (height === null ? [] : `${x(index)},${1 - height}`)).join(" ");
  const band = (kind, first, last) => `<path class="${kind}" d="M${x(first)} 0v1H${x(last)}V0Z"/>`;

  const locked = frames.map(({ position }) => position.locked / byId("progress").max);
  const redeals = frames.flatMap(({ played }, index) => (played && !played.ends ? index : []));
  const values = frames.map(({ position }) => position.value);
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(0, ...known), Math.max(0.01, ...known)];
  const scaled = values.map((value) => (value === null ? null : (value - low) / (high - low)));
  byId("chart").innerHTML = [
    `<polygon class="locked-area" points="0,1 ${points(locked)} 1,1"/>`,
    ...redeals.map((index) => `<path class="redeal" d="M${x(index)} 0v1"/>`),
    `<polyline class="value-line" points="${points(scaled)}"/>`,
    ...blamed.map(([first, last]) => band(first === last ? "fatal" : "suspect", first, last)),
  ].join("");

  byId("value").hidden = !known.length;
  for (const kind of ["redeal", "fatal", "suspect"]) {
    byId(`${kind}-key`).hidden = !byId("chart").querySelector(`.${kind}`);
  }
  const label = (value) => (known.length ? value.toFixed(1) : "");
  Object.assign(byId("chart").parentNode.dataset, { low: label(low), high: label(high) });
}
