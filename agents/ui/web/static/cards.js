// The art on the cards. A card is named as in board text: "TS" is the 10 of spades.

const STEM = "M47 56Q46 86 33 97H67Q54 86 53 56Z";
const SUITS = {
  C: {
    name: "clubs",
    path: "M50 3a22 22 0 0 0-17 36A22 22 0 1 0 50 66 22 22 0 1 0 67 39 22 22 0 0 0 50 3Z",
    stem: STEM,
  },
  D: { name: "diamonds", path: "M50 1Q68 29 89 50 68 71 50 99 32 71 11 50 32 29 50 1Z" },
  H: {
    name: "hearts",
    path: "M50 96C38 76 4 57 4 30 4 2 42-2 50 27 58-2 96 2 96 30 96 57 62 76 50 96Z",
  },
  S: {
    name: "spades",
    path: "M50 2C38 22 6 37 6 60 6 83 40 87 50 63 60 87 94 83 94 60 94 37 62 22 50 2Z",
    stem: STEM,
  },
};

// The heights of the pips in the two side columns, and in the middle one.
const PIPS = {
  2: [[], [28, 92]],
  3: [[], [19, 60, 101]],
  4: [[28, 92], []],
  5: [[22, 98], [60]],
  6: [[20, 60, 100], []],
  7: [[18, 60, 102], [39]],
  8: [[18, 60, 102], [39, 81]],
  9: [[15, 45, 75, 105], [60]],
  T: [[15, 45, 75, 105], [30, 90]],
};

const FACE = `<ellipse class="skin" cx="50" cy="58" rx="15" ry="18"/>
  <path class="line" d="M41 56q3 2 6 0M53 56q3 2 6 0"/>`;
const ROBE = `<path d="M8 120C8 94 28 81 50 81S92 94 92 120Z"/>
  <path class="trim" d="M27 120 30 86M73 120 70 86"/>`;
const COURT = {
  J: {
    name: "jack",
    art: `<path class="hair" d="M32 42H68Q68 62 74 72 62 78 50 70 38 78 26 72 32 62 32 42Z"/>
      ${ROBE}<path class="gold" d="M32 82 50 74 68 82 60 92 50 84 40 92Z"/>${FACE}
      <path class="line" d="M46 67q4 3 8 0"/>
      <path class="gold" d="M56 34Q62 10 88 8 84 30 56 34Z"/>
      <path d="M31 46C14 32 44 20 66 28 82 34 76 44 69 46Z"/><path class="trim" d="M31 45H69"/>`,
  },
  Q: {
    name: "queen",
    art: `<path class="hair" d="M50 33C22 33 34 64 18 90H82C66 64 78 33 50 33Z"/>
      ${ROBE}<path class="skin" d="M44 72H56L61 82Q50 96 39 82Z"/>${FACE}
      <path class="lips" d="M45 67q5-3 10 0-5 5-10 0Z"/>
      <path class="gold" d="M34 44 29 23 41 32 50 16 59 32 71 23 66 44Q50 38 34 44Z"/>
      <circle cx="29" cy="21" r="3"/><circle cx="50" cy="14" r="3.5"/><circle cx="71" cy="21" r="3"/>`,
  },
  K: {
    name: "king",
    art: `<path class="beard" d="M32 42H68L73 74H27Z"/>${ROBE}${FACE}
      <path class="beard" d="M34 60Q42 68 50 62 58 68 66 60 68 84 50 94 32 84 34 60Z"/>
      <path class="line" d="M46 71h8"/>
      <path class="gold" d="M31 45 24 13 39 26 50 7 61 26 76 13 69 45Z"/>
      <circle cx="50" cy="35" r="3.5"/><circle cx="38" cy="37" r="2.2"/><circle cx="62" cy="37" r="2.2"/>`,
  },
};

function pip(suit, x, y, size) {
  const { path, stem = "" } = SUITS[suit];
  const place = `translate(${x - size / 2} ${y - size / 2}) scale(${size / 100})`;
  return `<g transform="${place}"><path d="${path}"/><path d="${stem}"/></g>`;
}

function picture([rank, suit]) {
  if (rank in COURT) {
    return `<rect class="panel" width="100" height="120" rx="7"/>${COURT[rank].art}
      <g class="emblem">${pip(suit, 50, 107, 19)}</g>`;
  }
  const [sides, middle] = PIPS[rank];
  const size = sides.length + middle.length > 3 ? 27 : 33;
  const places = [...sides.flatMap((y) => [[21, y], [79, y]]), ...middle.map((y) => [50, y])];
  return places.map(([x, y]) => pip(suit, x, y, size)).join("");
}

const shownRank = (rank) => rank.replace("T", "10");

/** Markup for a card's rank and suit. */
export function cardIndex([rank, suit]) {
  const symbol = `<svg viewBox="0 0 100 100">${pip(suit, 50, 50, 100)}</svg>`;
  return `<span class="index" data-suit="${suit}"><b>${shownRank(rank)}</b>${symbol}</span>`;
}

/** Markup for a whole card. */
export function cardFace(card) {
  const art = `<svg class="picture" viewBox="0 0 100 120">${picture(card)}</svg>`;
  return `<span class="face" data-suit="${card[1]}">${cardIndex(card)}${art}<i></i></span>`;
}

export function cardInWords([rank, suit]) {
  return `${COURT[rank]?.name ?? shownRank(rank)} of ${SUITS[suit].name}`;
}
