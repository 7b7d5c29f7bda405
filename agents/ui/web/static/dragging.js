// Dragging a card to its gap, by mouse, finger or pen.

const SLOP = 10; // pixels that a click may wander

/** `onDrop(source, target)` returns a promise, and the card stays in the air until that settles. */
export function allowDragging(board, onDrop) {
  let held = null;
  let wasDragged = false;

  const hasMovedOn = () => held.boardText !== board.position.board;

  function letGo({ card }) {
    card.style.transform = "";
    delete card.dataset.held;
    board.showPartners(null);
  }

  function cancel() {
    if (held) letGo(held);
    held = null;
  }

  /** Of the card's own gaps, the nearest that it overlaps. */
  function gapUnder({ card, source }) {
    const { x, y, width, height } = card.getBoundingClientRect();
    const distance = (cell) => {
      const gap = board.cells[cell].getBoundingClientRect();
      return Math.max(Math.abs(gap.x - x) / width, Math.abs(gap.y - y) / height);
    };
    return board.position.moves
      .filter(([from, to]) => from === source && distance(to) < Math.min(0.9, distance(source)))
      .map(([, to]) => to)
      .sort((one, other) => distance(one) - distance(other))[0];
  }

  board.root.onpointerdown = (event) => {
    cancel();
    wasDragged = false;
    if (event.button || !event.isPrimary || !event.target.matches(".cell.movable")) return;
    const source = board.cells.indexOf(event.target);
    held = { source, card: board.cardAt(source), boardText: board.position.board, start: event };
    event.target.setPointerCapture(event.pointerId);
  };

  board.root.onpointermove = (event) => {
    if (held?.start.pointerId !== event.pointerId) return;
    const [right, down] = [event.pageX - held.start.pageX, event.pageY - held.start.pageY];
    wasDragged ||= Math.hypot(right, down) > SLOP;
    if (hasMovedOn()) return cancel();
    if (!wasDragged) return;
    held.card.dataset.held = "";
    held.card.style.transform = `translate(${right}px, ${down}px)`;
    board.showPartners(held.source);
  };

  board.root.onpointerup = async () => {
    const [dropped, target] = [held, held && wasDragged && !hasMovedOn() ? gapUnder(held) : undefined];
    if (target === undefined) return cancel();
    held = null;
    await onDrop(dropped.source, target);
    letGo(dropped);
  };

  board.root.onpointercancel = cancel;
  addEventListener("keydown", (event) => event.key === "Escape" && cancel());
  // A mouse ends its drag with a click on the card, which would play it. A key's click has no detail.
  board.root.addEventListener("click", (event) => wasDragged && event.detail && event.stopPropagation(), true);
}
