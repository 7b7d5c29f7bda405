// The page of `gaps replay --html`. Frame i is the position before move i, counted from 0.

import { add, Board, byId, drawFigures } from "./board.js";
import { drawChart } from "./chart.js";

const MS_PER_MOVE = 450;

const game = JSON.parse(byId("game").textContent);
const board = new Board(byId("board"));
const slider = byId("slider");
const hasAddress = location.protocol !== "about:"; // as it has not in a notebook
let detour; // the round whose winning line is shown in place of the game, or null
let timer = null;

const shownFrames = () => detour?.line ?? game.frames;
const roundAt = (index) => game.rounds.find(({ start, end }) => start <= index && index <= end);

/** The round at hand if it has a winning line, or else the last one that has. */
function roundWithLine() {
  const round = roundAt(slider.valueAsNumber);
  return round?.line ? round : game.rounds.findLast(({ line }) => line);
}

function show(index, round = detour) {
  const isAnotherLine = round !== detour;
  detour = round;
  const frames = shownFrames();
  slider.max = frames.length - 1;
  slider.value = index; // which keeps it within the frames
  const now = slider.valueAsNumber;
  const { position } = frames[now];
  const { marks, sentences, tone } = detour ? tellLine(now) : tellGame(now);
  board.draw(position, marks);
  drawFigures(position, game.agent);
  if (isAnotherLine) drawChart(frames, detour ? [] : game.rounds.map(({ blamed }) => blamed).filter(Boolean));

  byId("status").textContent = slider.ariaValueText = sentences.filter(Boolean).join(" ");
  byId("status").className = tone ?? position.ending ?? "";
  byId("moves").textContent = detour ? `${detour.focus} + ${now}` : `${now} of ${slider.max}`;
  byId("redeals").textContent = position.redealsLeft;
  const value = position.value === null ? "" : ` ${position.value.toFixed(2)}`;
  byId("value").textContent = `Value${value} by ${game.agent}: ${frames[0].meaningOfValue}`;
  byId("back").ariaDisabled = now === 0;
  byId("next").ariaDisabled = now === frames.length - 1;
  byId("line").textContent = detour ? "Return to the game" : `Show the winning line of round ${roundWithLine()?.number}`;
  byId("link").textContent = "Copy link";
  if (now === frames.length - 1) pause();
  if (!timer) updateAddress();
}

function tellGame(now) {
  const { played, preferred, outcome } = game.frames[now];
  const round = roundAt(now);
  const [first, last] = round?.blamed ?? [];
  const blame = first <= now && now <= last ? (first === last ? "fatal" : "suspect") : null;
  const better = round?.focus === now ? round.line?.[0].played : null;
  return {
    tone: blame,
    marks: [["preferred", preferred?.ends], ["better", better?.ends], [blame ?? "played", played?.ends]],
    sentences: [
      outcome ?? `${blame === "fatal" ? "Fatal move" : "Move"} ${now + 1}: ${played.words}.`,
      blame === "suspect" && `One of moves ${first + 1} to ${last + 1} was fatal.`,
      better && `To keep the win: ${better.words}.`,
      preferred && `Choice of ${game.agent}: ${preferred.words}.`,
    ],
  };
}

function tellLine(now) {
  const { played } = detour.line[now];
  const news = played
    ? `Winning line of round ${detour.number}, in place of move ${detour.focus + 1} onwards. Step ${now + 1} of ${detour.line.length - 1}: ${played.words}.`
    : `This line wins, from the position before move ${detour.focus + 1}.`;
  return { tone: played && "detour", marks: [["better", played?.ends]], sentences: [news] };
}

/** `#move=26` is the position before move 26, and `#move=26&line=3` that before its line's third. */
function addressOfMove() {
  const move = slider.valueAsNumber + 1;
  return new URL(detour ? `#move=${detour.focus + 1}&line=${move}` : `#move=${move}`, location.href);
}

function updateAddress() {
  try {
    history.replaceState(null, "", addressOfMove());
  } catch {
    // A notebook has no address, and browsers limit how often one may change.
  }
}

function followAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [move, step] = ["move", "line"].map((name) => (parseInt(asked.get(name)) || 1) - 1);
  const round = asked.has("line") && game.rounds.find(({ focus, line }) => line && focus === move);
  goTo(round ? step : move, round || null);
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("run").textContent = "Play";
}

function toggleRun() {
  if (timer) return stepBy(0);
  if (slider.value === slider.max) show(0);
  timer = setInterval(() => show(slider.valueAsNumber + 1), MS_PER_MOVE);
  byId("run").textContent = "Pause";
}

function toggleLine() {
  if (detour) goTo(detour.focus, null);
  else if (roundWithLine()) goTo(0, roundWithLine());
}

function goTo(index, round) {
  pause();
  show(index, round);
}

const stepBy = (moves) => goTo(slider.valueAsNumber + moves);

for (const { text, focus, blamed } of game.rounds) {
  const button = add(byId("rounds"), "button", blamed ? "fatal" : "");
  button.textContent = text;
  button.onclick = () => goTo(focus, null);
}
slider.oninput = () => stepBy(0);
byId("back").onclick = () => stepBy(-1);
byId("next").onclick = () => stepBy(1);
byId("run").onclick = toggleRun;
byId("line").onclick = toggleLine;
byId("line").hidden = !roundWithLine();
byId("link").hidden = !hasAddress || !navigator.clipboard;
byId("link").onclick = async () => {
  const outcome = navigator.clipboard.writeText(addressOfMove());
  byId("link").textContent = await outcome.then(() => "Copied", () => "Copy the page's address");
};

const STEPS = {
  ArrowLeft: () => stepBy(-1),
  ArrowRight: () => stepBy(1),
  Home: () => goTo(0),
  End: () => goTo(shownFrames().length),
};
const SWITCHES = { " ": toggleRun, w: toggleLine, W: toggleLine, Escape: () => detour && toggleLine() };
addEventListener("keydown", (event) => {
  const act = STEPS[event.key] ?? SWITCHES[event.key];
  if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (event.key in STEPS || !event.repeat) act();
});
// Or Space would also press the button that was last clicked.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
addEventListener("hashchange", followAddress);

document.title = `Gaps: ${game.title}`;
byId("title").textContent = game.title;
byId("rules").textContent = game.rules;
followAddress();
