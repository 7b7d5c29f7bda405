// The page of `gaps play --web`: it sends clicks and keys to the server, and shows what comes back.

import { Board, byId, drawFigures } from "./board.js";
import { Connection, Silence } from "./connection.js";
import { allowDragging } from "./dragging.js";

const LOOK_AGAIN_MS = 100;
const TRY_AGAIN_MS = 1000;

const connection = new Connection();
const board = new Board(byId("board"), click);
let view = null;
let nextLook = null;
let unanswered = 0;

/** A command of the player's. What went wrong with the last one stays in view until then. */
function send(command) {
  byId("problem").textContent = "";
  return follow(connection.command(command), "Not done");
}

function look() {
  follow(connection.command({ do: "look" }), "Cannot show the game");
}

async function follow(answer, failure) {
  let pause = null;
  countUnanswered(+1);
  try {
    const latest = await answer;
    // Most looks at a busy game find nothing new, and drawing again would restart its animations.
    const isNew = JSON.stringify(latest) !== JSON.stringify(view);
    const isAnotherGame = view && latest.setAside.at(-1) !== view.setAside.at(-1);
    view = latest;
    if (isNew) draw();
    if (isAnotherGame) showBoard();
    if (view.busy) pause = LOOK_AGAIN_MS;
    else if (view.hint) pause = TRY_AGAIN_MS; // a server that is started again may have another agent
    byId("silence").hidden = true;
  } catch (error) {
    if (error instanceof Silence) byId("silence").hidden = false;
    else byId("problem").textContent = `${failure}: ${error.message}.`;
    if (view?.busy || !byId("silence").hidden) pause = TRY_AGAIN_MS;
  }
  countUnanswered(-1);
  clearTimeout(nextLook);
  if (pause) nextLook = setTimeout(look, pause);
}

/** On a phone, the buttons that open a game are far below the board. The focus comes along. */
function showBoard() {
  scrollTo(0, 0);
  const focused = document.activeElement;
  if (focused === document.body || focused.getBoundingClientRect().bottom > innerHeight) board.focus();
}

function countUnanswered(change) {
  unanswered += change;
  byId("waiting").hidden = !unanswered;
}

/** While a choice is open, a click makes it or drops it, and never plays anything else. */
function click(clicked, named) {
  const { selected, choices, position } = view;
  if (selected === null) return send({ do: "click", cell: clicked });
  const cell = clicked === selected ? named : clicked;
  if (!choices.includes(cell)) return dropChoice();
  const [source, to] = position.moves.find(([from, to]) => [selected, cell].every((end) => end === from || end === to));
  move(source, to);
}

function move(cell, to) {
  return send({ do: "move", cell, to });
}

function dropChoice() {
  if (view?.choices.length) send({ do: "cancel" });
}

function draw() {
  const { position, selected, choices } = view;
  board.draw(position, [
    ["choice", choices],
    ["selected", selected !== null && [selected]],
    ["hint", view.hint],
  ]);
  byId("board").classList.toggle("choosing", selected !== null);
  drawFigures(position, view.agent);
  byId("status").textContent = view.status;
  byId("status").className = position.ending ?? (view.busy ? "busy" : "");

  document.title = view.deal === null ? "Gaps" : `Gaps: deal ${view.deal}`;
  if (!byId("deal").matches(":focus-within")) byId("number").value = view.deal ?? "";
  byId("moves").textContent = view.movesPlayed;
  byId("rules").textContent = view.rules;
  byId("agent").textContent = byId("agent").title = view.agent;
  byId("redeals").textContent = position.redealsLeft;
  byId("autoplay").textContent = view.autoplays ? "Pause" : "Play on";
  byId("redeal").classList.toggle("urged", view.mayRedeal && !position.moves.length);
  byId("new").classList.toggle("urged", position.ending !== null);
  enable(["undo"], view.mayUndo);
  enable(["restart"], view.movesPlayed > 0);
  enable(["resume"], view.setAside.length > 0);
  enable(["redeal"], view.mayRedeal);
  enable(["hint", "autoplay", "step", "solve"], position.ending === null);
}

/** Only its look: `disabled` would lose the keyboard's focus, and the server can say why not. */
function enable(ids, enabled) {
  for (const id of ids) byId(id).ariaDisabled = !enabled;
}

function save() {
  if (!view) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([view.record], { type: "application/json" }));
  link.download = view.deal === null ? "gaps-board.json" : `gaps-deal-${view.deal}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

function open(file) {
  if (!file) return;
  byId("problem").textContent = "";
  follow(connection.open(file), `Cannot open ${file.name}`);
}

for (const button of document.querySelectorAll("button[data-command]")) {
  button.onclick = () => send({ do: button.id });
}
byId("autoplay").onclick = () => send({ do: view?.autoplays ? "pause" : "autoplay" });
byId("save").onclick = save;
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be opened again
};
byId("deal").onsubmit = (event) => {
  event.preventDefault();
  document.activeElement.blur();
  const number = byId("number").value;
  byId("number").value = view?.deal ?? ""; // the answer brings the new deal's, if there is one
  send({ do: "deal", number });
};
byId("problem").onclick = () => (byId("problem").textContent = "");

allowDragging(board, move);
// On <html>, which Safari on a phone tells of taps that it would keep from the window.
document.documentElement.onclick = ({ target }) => {
  if (target.isConnected && !target.closest("button, input")) dropChoice();
};

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});

/** What a key clicks. A digit is a row that is on offer, or else counts the 2s on offer or the open gaps. */
function pressedBy(key) {
  if (/^[1-4]$/.test(key)) {
    if (view?.choices.length && board.cardAt(view.selected)) {
      return board.cells[view.choices.find((cell) => cell === (key - 1) * board.columns)];
    }
    return board.root.querySelectorAll(view?.choices.length ? "[data-mark~=choice]" : ".open")[key - 1];
  }
  const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
  return buttons.find((button) => button.ariaKeyShortcuts.toLowerCase() === key.toLowerCase());
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("number")) return;
  if (view && board.moveFocus(event.key)) return event.preventDefault();
  const pressed = pressedBy(event.key);
  if (pressed || (event.repeat && event.key === "Enter")) event.preventDefault();
  if (event.repeat) return; // a held key counts once
  if (event.key === "Escape") dropChoice();
  pressed?.click();
});

look();
