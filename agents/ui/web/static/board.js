// Draws a position, for both playing and replays. It is told what can move; it knows no rules.

import { cardFace, cardIndex, cardInWords } from "./cards.js";

const GAP = "--";

export const byId = (id) => document.getElementById(id);

/** A new last child of `parent`. `markup` is always our own, and never a user's text. */
export function add(parent, tag, className, markup = "") {
  const child = Object.assign(document.createElement(tag), { className, innerHTML: markup });
  return parent.appendChild(child);
}

const cardsOf = (position) => position.board.split(/\s/);
const percent = (chance) => `${Math.round(100 * chance)}%`;

/** An SVG path from the edge of one cell to the edge of another. It sags, to miss the ranks. */
function trail(...places) {
  const [[y1, x1], [y2, x2]] = places.map((place) => place.map((at) => at + 0.5));
  const [bendX, bendY] = [(x1 + x2) / 2, (y1 + y2) / 2 + Math.min(Math.abs(x2 - x1) / 8, 0.5)];
  const edge = (x, y) => {
    const share = 0.5 / Math.max(Math.abs(bendX - x), Math.abs(bendY - y));
    return `${x + share * (bendX - x)} ${y + share * (bendY - y)}`;
  };
  return `M${edge(x1, y1)}Q${bendX} ${bendY} ${edge(x2, y2)}`;
}

export class Board {
  /** With `onClick`, each cell is a button, and the arrow keys move between them. */
  constructor(root, onClick = null) {
    Object.assign(this, { root, onClick, columns: 0 });
    if (onClick) root.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /**
   * `marks` lists [kind, cells]. The cells get a ring of that kind, and those of a move a trail.
   * Cards keep their elements, so whatever changed places slides there.
   */
  draw(position, marks = []) {
    const names = cardsOf(position);
    if (names.length !== 4 * this.columns) this.#layOut(names);
    this.moves = position.moves;
    this.root.dataset.ending = position.ending ?? "";
    names.forEach((name, cell) => {
      const state = name === GAP ? this.#drawGap(cell, names) : this.#drawCard(cell, name, position);
      const [row, column] = this.#place(cell);
      this.cells[cell].ariaLabel = `Row ${row + 1}, column ${column + 1}: ${state}`;
      delete this.cells[cell].dataset.mark;
    });
    this.trails.innerHTML = "";
    for (const [kind, cells] of marks.filter(([, cells]) => cells)) this.#mark(kind, cells);
  }

  #layOut(names) {
    this.columns = names.length / 4;
    this.root.replaceChildren();
    this.root.style.setProperty("--columns", this.columns);
    this.cells = names.map((_, cell) => this.#makeCell(cell));
    const deck = add(this.root, "div", "deck", '<svg class="trails" preserveAspectRatio="none"/>');
    deck.ariaHidden = true;
    this.trails = deck.firstChild;
    this.trails.setAttribute("viewBox", `0 0 ${this.columns} 4`);
    const cards = names.filter((name) => name !== GAP);
    this.cards = new Map(cards.map((name) => [name, add(deck, "div", "card", cardFace(name))]));
  }

  #makeCell(cell) {
    const element = add(this.root, this.onClick ? "button" : "div", "cell");
    element.onpointerenter = element.onfocus = () => this.#showPartners(cell);
    element.onpointerleave = element.onblur = () => this.#showPartners(null);
    if (this.onClick) {
      element.tabIndex = cell ? -1 : 0;
      element.onclick = (event) => {
        this.#focus(cell);
        this.#showPartners(null);
        // A double click would also fill the gap that its first click opened.
        if (event.detail < 2) this.onClick(cell);
      };
    } else {
      element.role = "img";
    }
    return element;
  }

  #drawCard(cell, name, { runs, last }) {
    const [row, column] = this.#place(cell);
    const card = this.cards.get(name);
    const states = {
      locked: column < runs[row],
      movable: this.moves.some(([source]) => source === cell),
    };
    const held = Object.keys(states).filter((state) => states[state]);
    card.className = ["card", ...held].join(" ");
    card.classList.toggle("last", last?.[1] === cell);
    card.style.setProperty("--row", row);
    card.style.setProperty("--column", column);
    this.cells[cell].className = ["cell", ...held].join(" ");
    this.cells[cell].replaceChildren();
    return [cardInWords(name), ...held].join(", ");
  }

  /** An open gap shows the cards that fit it, each with the agent's probability if there is one. */
  #drawGap(cell, names) {
    const element = this.cells[cell];
    const fits = this.moves.filter(([, target]) => target === cell);
    element.className = `cell gap ${fits.length ? "open" : "dead"}`;
    element.replaceChildren();
    const slot = add(element, "span", fits.length > 1 ? "slot several" : "slot");
    slot.style.setProperty("--chance", fits.reduce((sum, [, , chance]) => sum + chance, 0));
    const wanted = fits.map(([source, , chance]) => {
      const line = add(slot, "span", "fit", cardIndex(names[source]));
      if (chance === null) return cardInWords(names[source]);
      add(line, "span", "chance", percent(chance));
      return `${cardInWords(names[source])} (${percent(chance)})`;
    });
    return fits.length ? `gap for the ${wanted.join(" or ")}` : "dead gap";
  }

  #mark(kind, cells) {
    for (const cell of cells) {
      this.cells[cell].dataset.mark = kind;
      this.cells[cell].ariaLabel += `, ${kind}`;
    }
    if (kind === "choice" || cells.length !== 2) return;
    const curve = `d="${trail(...cells.map((cell) => this.#place(cell)))}"`;
    this.trails.innerHTML += `<path ${curve}/><path data-mark="${kind}" ${curve}/>`;
  }

  /** Pointing at a card shows its gaps, and pointing at a gap its cards. */
  #showPartners(cell) {
    const ends = this.moves.map((move) => move.slice(0, 2)).filter((ends) => ends.includes(cell));
    this.cells.forEach((element, other) => {
      element.classList.toggle("partner", ends.flat().includes(other));
    });
  }

  #moveFocus(event) {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
    if (!(event.key in step) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [row, column] = this.#place(this.cells.indexOf(event.target));
    const [down, right] = step[event.key];
    const wrap = (at, size) => (at + size) % size;
    this.#focus(wrap(row + down, 4) * this.columns + wrap(column + right, this.columns));
  }

  /** The board is one stop for the Tab key. */
  #focus(cell) {
    this.cells.forEach((element, other) => (element.tabIndex = other === cell ? 0 : -1));
    this.cells[cell].focus({ preventScroll: true });
  }

  #place(cell) {
    return [Math.floor(cell / this.columns), cell % this.columns];
  }
}

/** The count of locked cards, and the agent's moves from the likeliest down. */
export function drawFigures(position) {
  const names = cardsOf(position);
  const total = names.filter((name) => name !== GAP).length;
  byId("locked").textContent = `${position.locked} of ${total}`;
  Object.assign(byId("progress"), { max: total, value: position.locked });

  const rowOf = (cell) => 1 + Math.floor((4 * cell) / names.length);
  const options = position.moves
    .map(([from, to, chance]) => [`${cardIndex(names[from])} to row ${rowOf(to)}`, chance])
    .concat([["Redeal", position.redealChance]])
    .filter(([, chance]) => chance !== null)
    .sort((one, other) => other[1] - one[1]);
  byId("chances").replaceChildren();
  for (const [label, chance] of options) {
    const item = add(byId("chances"), "li", "", `<span>${label}</span><b>${percent(chance)}</b>`);
    item.style.setProperty("--chance", chance);
  }
}
