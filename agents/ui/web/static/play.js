// The page of `gaps play --web`: it sends clicks and keys to the server, and shows what comes back.

import { Board, byId, drawFigures } from "./board.js";
import { Connection } from "./connection.js";

const LOOK_AGAIN_MS = 100;

const connection = new Connection();
const board = new Board(byId("board"), (cell) => send({ do: "click", cell }));
let view = null;
let shown = "";
let nextLook = null;

function send(command) {
  return follow(connection.command(command), "Not done");
}

async function follow(answer, failure) {
  try {
    view = await answer;
  } catch (error) {
    shown = "";
    setStatus(`${failure}: ${error.message}.`, "error");
    return;
  }
  // Most looks at a busy game find nothing new, and drawing again would restart its animations.
  const latest = JSON.stringify(view);
  if (latest !== shown) draw();
  shown = latest;
  clearTimeout(nextLook);
  if (view.busy) nextLook = setTimeout(() => send({ do: "look" }), LOOK_AGAIN_MS);
}

function draw() {
  const { position, selected, choices } = view;
  const choosing = [["selected", [selected]], ["choice", choices]];
  board.draw(position, selected === null ? [["hint", view.hint]] : choosing);
  byId("board").classList.toggle("choosing", selected !== null);
  drawFigures(position);
  setStatus(view.status, position.ending ?? (view.busy ? "busy" : ""));

  document.title = view.deal === null ? "Gaps" : `Gaps: deal ${view.deal}`;
  if (document.activeElement !== byId("number")) byId("number").value = view.deal ?? "";
  byId("moves").textContent = view.movesPlayed;
  byId("agent").textContent = byId("agent").title = view.agent;
  byId("redeals").textContent = position.redealsLeft;
  byId("autoplay").textContent = view.autoplays ? "Pause" : "Play on";
  byId("redeal").classList.toggle("urged", view.mayRedeal && !position.moves.length);
  byId("new").classList.toggle("urged", position.ending !== null);
  enable(["undo", "restart"], view.movesPlayed > 0);
  enable(["redeal"], view.mayRedeal);
  enable(["hint", "autoplay", "step", "solve"], position.ending === null);
}

function setStatus(text, kind) {
  byId("status").textContent = text;
  byId("status").className = kind;
}

/** `disabled` would throw the keyboard's focus off the button. */
function enable(ids, enabled) {
  for (const id of ids) byId(id).ariaDisabled = !enabled;
}

function save() {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([view.record], { type: "application/json" }));
  link.download = view.deal === null ? "gaps-board.json" : `gaps-deal-${view.deal}.json`;
  link.click();
  URL.revokeObjectURL(link.href);
}

function open(file) {
  if (file) follow(connection.open(file), `Cannot open ${file.name}`);
}

for (const button of document.querySelectorAll("button[data-command]")) {
  button.onclick = () => button.ariaDisabled !== "true" && send({ do: button.id });
}
byId("save").onclick = save;
byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  open(target.files[0]);
  target.value = ""; // so that the same file can be opened again
};
byId("deal").onsubmit = (event) => {
  event.preventDefault();
  byId("number").blur();
  send({ do: "deal", number: byId("number").value });
};

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open(event.dataTransfer.files[0]);
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === byId("number")) return;
  const key = event.key.toLowerCase();
  const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
  const pressed = /^[1-4]$/.test(key)
    ? document.querySelectorAll(".cell.open")[key - 1]
    : buttons.find((button) => button.ariaKeyShortcuts.toLowerCase() === key);
  if (key === "escape") send({ do: "cancel" });
  if (!pressed) return;
  event.preventDefault();
  pressed.click();
});

send({ do: "look" });
