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

  /** The nearest of the card's own gaps that it overlaps, or else the cell that it is over. */
  function cellUnder({ card, source }) {
    const { x, y, width, height } = card.getBoundingClientRect();
    const distance = (cell) => {
      const gap = board.cells[cell].getBoundingClientRect();
      return Math.max(Math.abs(gap.x - x) / width, Math.abs(gap.y - y) / height);
    };
    const near = [...board.cells.keys()]
      .filter((cell) => distance(cell) < Math.min(0.9, distance(source)))
      .sort((one, other) => distance(one) - distance(other));
    return near.find((cell) => board.position.moves.some(([from, to]) => from === source && to === cell)) ?? near[0];
  }

  board.root.onpointerdown = (event) => {
    cancel();
    wasDragged = false;
    const cards = event.pointerType === "mouse" ? ".cell:not(.gap)" : ".cell.movable"; // a finger scrolls on the rest
    if (event.button || !event.isPrimary || !event.target.matches(cards)) return;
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
    const [dropped, target] = [held, held && wasDragged && !hasMovedOn() ? cellUnder(held) : undefined];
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
