// Whatever keeps the page from being read at its present size, in words.
() => {
  const all = (root, selector) => [...root.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  const box = (element) => element.getBoundingClientRect();
  const across = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left);
  const down = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
  const overlap = (a, b) => Math.min(across(a, b), down(a, b)) > 0.5;
  const holds = (a, b) => Math.max(b.width - across(a, b), b.height - down(a, b)) < 0.5;

  const faults = new Set();
  const [board] = all(document, "#board");
  if (!holds(new DOMRect(0, -scrollY, innerWidth, innerHeight), box(board))) faults.add("the board is cut off");
  const isTiny = Math.min(innerWidth, innerHeight) <= 320; // where a long hint pushes the buttons down
  for (const button of isTiny && all(board, "[data-mark~=hint]").length ? [] : all(document, "#new")) {
    if (box(button).bottom + scrollY > innerHeight) faults.add("New deal is below the fold");
  }
  if (box(board.firstChild).width < 24) faults.add("a cell is smaller than WCAG allows a target");
  for (const one of all(document, "header *, main > *, button, li")) {
    if (box(one).left < 0 || box(one).right > innerWidth) faults.add(`${one.tagName}#${one.id} is off the page`);
  }
  for (const place of all(board, ".face, .slot")) {
    const labels = all(place, "b, .index svg, .chance, .movable i, .locked i");
    for (const part of place.querySelectorAll(".index > *, .chance span")) {
      const isLeftOut = !part.getClientRects().length && part.parentNode.getClientRects().length;
      if (isLeftOut) faults.add(`a label in ${place.className} lacks its ${part.tagName}`);
    }
    for (const label of labels) {
      const name = `${label.tagName} in ${place.className}`;
      const size = label.textContent ? parseFloat(getComputedStyle(label).fontSize) : box(label).width;
      if (size < (label.textContent ? 10 : 8)) faults.add(`${name} is ${size} px`);
      if (!holds(box(place), box(label))) faults.add(`${name} spills`);
      if (labels.some((other) => other !== label && overlap(box(label), box(other)))) faults.add(`${name} is covered`);
    }
  }
  return [...faults];
}
