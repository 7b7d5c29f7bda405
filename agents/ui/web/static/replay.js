// The page of `gaps replay --html`. Frame i is the position before move i, counted from 0.

import { add, Board, byId, drawFigures } from "./board.js";

const MS_PER_MOVE = 450;

const { title, agent, frames, rounds } = JSON.parse(byId("game").textContent);
const end = frames.length - 1;
const board = new Board(byId("board"));
const slider = byId("slider");
let timer = null;

function show(index) {
  slider.value = index; // which keeps it within the game
  const now = slider.valueAsNumber;
  const { position, played, preferred, outcome } = frames[now];
  const blunder = rounds.find((round) => round.fatal === now);
  const better = blunder?.better;
  board.draw(position, [
    ["preferred", preferred?.ends],
    ["better", better?.ends],
    [blunder ? "fatal" : "played", played?.ends],
  ]);
  drawFigures(position);

  const sentences = [outcome ?? `${blunder ? "Fatal move" : "Move"} ${now + 1}: ${played.words}.`];
  if (better) sentences.push(`To keep the win: ${better.words}.`);
  if (preferred) sentences.push(`Choice of ${agent}: ${preferred.words}.`);
  byId("status").textContent = slider.ariaValueText = sentences.join(" ");
  byId("status").className = blunder ? "fatal" : (position.ending ?? "");
  byId("moves").textContent = `${now} of ${end}`;
  byId("redeals").textContent = position.redealsLeft;
  byId("value").textContent = `Value by ${agent}: ${position.value?.toFixed(2) ?? "none"}`;
  byId("back").ariaDisabled = now === 0;
  byId("next").ariaDisabled = now === end;
  if (now === end) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("run").textContent = "Play";
}

function toggleRun() {
  if (timer) return pause();
  if (slider.valueAsNumber === end) show(0);
  timer = setInterval(() => show(slider.valueAsNumber + 1), MS_PER_MOVE);
  byId("run").textContent = "Pause";
}

function goTo(index) {
  pause();
  show(index);
}

const stepBy = (moves) => goTo(slider.valueAsNumber + moves);

/** The locked cards as an area, and the agent's value as a line with its range in the margin. */
function drawChart() {
  const x = (index) => index / (end || 1);
  const points = (heights) =>
    heights.flatMap((height, index) => (height === null ? [] : `${x(index)},${1 - height}`)).join(" ");
  const upright = (kind, index) => `<path class="${kind}" d="M${x(index)} 0v1"/>`;

  const locked = frames.map(({ position }) => position.locked / byId("progress").max);
  const values = frames.map(({ position }) => position.value);
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(0, ...known), Math.max(0.01, ...known)];
  const scaled = values.map((value) => (value === null ? null : (value - low) / (high - low)));
  byId("chart").innerHTML = [
    `<polygon class="locked-area" points="0,1 ${points(locked)} 1,1"/>`,
    ...frames.map(({ played }, index) => (played && !played.ends ? upright("redeal", index) : "")),
    `<polyline class="value-line" points="${points(scaled)}"/>`,
    ...rounds.map(({ fatal }) => (fatal === undefined ? "" : upright("fatal", fatal))),
  ].join("");
  byId("value").hidden = !known.length;
  if (known.length) {
    Object.assign(byId("chart").parentNode.dataset, { low: low.toFixed(1), high: high.toFixed(1) });
  }
}

for (const { text, start, fatal } of rounds) {
  const button = add(byId("rounds"), "button", fatal === undefined ? "" : "fatal");
  button.textContent = text;
  button.onclick = () => goTo(fatal ?? start);
}
slider.max = end;
slider.oninput = () => stepBy(0);
byId("back").onclick = () => stepBy(-1);
byId("next").onclick = () => stepBy(1);
byId("run").onclick = toggleRun;

const KEYS = {
  ArrowLeft: () => stepBy(-1),
  ArrowRight: () => stepBy(1),
  Home: () => goTo(0),
  End: () => goTo(end),
  " ": toggleRun,
};
addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && event.target.tagName === "BUTTON";
  if (!(event.key in KEYS) || pressesButton || event.altKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});

document.title = `Gaps: ${title}`;
byId("title").textContent = title;
show(0);
drawChart();
