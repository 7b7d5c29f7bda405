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
const hundredths = (chance) => Math.round(100 * chance);
const percent = (chance) => `${hundredths(chance)}%`;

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
  /** With `onClick`, each cell is a button. It gets the cell, and that of any card whose name was clicked in a gap. */
  constructor(root, onClick = null) {
    Object.assign(this, { root, onClick, columns: 0 });
  }

  /**
   * `marks` lists [kind, cells]. The cells get a ring of that kind, and those of a move a trail.
   * Cards keep their elements, so whatever changed places slides there.
   */
  draw(position, marks = []) {
    const names = cardsOf(position);
    if (names.length !== 4 * this.columns) this.#layOut(names);
    this.position = position;
    this.root.dataset.ending = position.ending ?? "";
    names.forEach((name, cell) => {
      const state = name === GAP ? this.#drawGap(cell, names) : this.#drawCard(cell, name);
      const [row, column] = this.#place(cell);
      this.cells[cell].ariaLabel = `Row ${row + 1}, column ${column + 1}: ${state}`;
      delete this.cells[cell].dataset.mark;
    });
    this.trails.innerHTML = "";
    for (const [kind, cells] of marks.filter(([, cells]) => cells)) this.#mark(kind, cells);
  }

  cardAt(cell) {
    return this.cards.get(cardsOf(this.position)[cell]);
  }

  /** Pointing at a card shows its gaps, and pointing at a gap its cards. */
  showPartners(cell) {
    const ends = this.position.moves.map((move) => move.slice(0, 2)).filter((ends) => ends.includes(cell));
    this.cells.forEach((element, other) => {
      element.classList.toggle("partner", ends.flat().includes(other));
    });
  }

  /** Whether `key` is an arrow. The first one only brings the focus to the board. */
  moveFocus(key) {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
    if (!step) return false;
    const [row, column] = this.#place(this.cells.findIndex((element) => element.tabIndex === 0));
    const [down, right] = this.root.contains(document.activeElement) ? step : [0, 0];
    const wrap = (at, size) => (at + size) % size;
    this.focus(wrap(row + down, 4) * this.columns + wrap(column + right, this.columns));
    return true;
  }

  /** The board is one stop for the Tab key. */
  focus(cell = 0) {
    this.cells.forEach((element, other) => (element.tabIndex = other === cell ? 0 : -1));
    this.cells[cell].focus({ preventScroll: true });
    if (this.cells[cell].matches(":focus-visible")) this.cells[cell].scrollIntoView({ block: "nearest" });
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
    element.onpointerenter = element.onfocus = () => this.showPartners(cell);
    element.onpointerleave = element.onblur = () => this.showPartners(null);
    if (this.onClick) {
      element.tabIndex = cell ? -1 : 0;
      element.onclick = (event) => {
        this.focus(cell);
        this.showPartners(null);
        // A double click would also fill the gap that its first click opened.
        if (event.detail < 2) this.onClick(cell, event.target.closest(".fit")?.source);
      };
    } else {
      element.role = "img";
    }
    return element;
  }

  #drawCard(cell, name) {
    const { runs, last, moves } = this.position;
    const [row, column] = this.#place(cell);
    const card = this.cards.get(name);
    const states = {
      locked: column < runs[row],
      movable: moves.some(([source]) => source === cell),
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

  /**
   * An open gap shows the cards that fit it, each with the agent's probability if there is one.
   * An idle gap has cards that fit, but none may be played.
   */
  #drawGap(cell, names) {
    const element = this.cells[cell];
    const { moves, idle } = this.position;
    const [open, barred] = [moves, idle].map((some) => some.filter(([, target]) => target === cell));
    const [kind, fits] = open.length ? ["open", open] : [barred.length ? "idle" : "dead", barred];
    element.className = `cell gap ${kind}`;
    element.replaceChildren();
    const list = add(add(element, "span", "slot"), "span", fits.length > 1 ? "fits several" : "fits");
    const wanted = fits.map(([source, , chance = null]) => {
      const line = add(list, "span", "fit", cardIndex(names[source]));
      line.source = source;
      if (chance === null) return cardInWords(names[source]);
      add(line, "span", "chance", `${hundredths(chance)}<span>%</span>`);
      line.style.setProperty("--chance", chance);
      return `${cardInWords(names[source])} (${percent(chance)})`;
    });
    if (kind === "dead") return "dead gap";
    return `gap for the ${wanted.join(" or ")}${kind === "idle" ? ", which may not be played" : ""}`;
  }

  #mark(kind, cells) {
    for (const element of cells.map((cell) => this.cells[cell])) {
      element.dataset.mark = `${element.dataset.mark ?? ""} ${kind}`.trim();
      element.ariaLabel += `, ${kind}`;
    }
    if (kind === "choice" || cells.length !== 2) return;
    const curve = trail(...cells.map((cell) => this.#place(cell)));
    this.trails.innerHTML += `<path data-mark="${kind}" d="${curve}"/>`;
  }

  #place(cell) {
    return [Math.floor(cell / this.columns), cell % this.columns];
  }
}

/** The count of locked cards, and the agent's moves from the likeliest down. */
export function drawFigures(position, agent) {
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
  byId("about-chances").textContent = options.length ? `How much ${agent} favours each move:` : "";
  byId("chances").replaceChildren();
  for (const [label, chance] of options) {
    const item = add(byId("chances"), "li", "", `<span>${label}</span><b>${percent(chance)}</b>`);
    item.style.setProperty("--chance", chance);
  }
}
