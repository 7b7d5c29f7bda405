"""The pictures of environment.md: a board beside its planes, and the actions on a board."""

import numpy as np
from charts import DPI, IMAGES
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gaps_env import Game, Rules, Simulator

SIGNS = str.maketrans("CDHS", "♣♦♥♠")
LOCKED, GAP = "#ffe9a8", "#dddddd"
LEGAL = "#a9e2b4"
PLANE_NAMES = [*"23456789TJQK", *"♣♦♥♠", "gap", "locked", "redeals"]


def frame(axes: Axes, columns: int) -> None:
    axes.set(xlim=(0, columns), ylim=(4, 0), xticks=[], yticks=[])


def draw_cell(
    axes: Axes, row: int, left: float, text: str, colour: str, size: int, ink: str
) -> None:
    cell = Rectangle((left, row), 1, 1, facecolor=colour, edgecolor="0.6", lw=0.5, clip_on=False)
    axes.add_patch(cell)
    axes.text(left + 0.5, row + 0.52, text, ha="center", va="center", size=size, color=ink)


def draw_board(axes: Axes, game: Game, size: int) -> None:
    frame(axes, game.rules.ranks)
    for row, line in enumerate(game.to_text().splitlines()):
        for column, card in enumerate(line.split()):
            colour = GAP if card == "--" else LOCKED if column < game.runs[row] else "white"
            ink = "#c01010" if card[1] in "DH" else "black"
            draw_cell(axes, row, column, card.strip("-").translate(SIGNS), colour, size, ink)


def planes_figure(game: Game) -> Figure:
    figure = Figure(figsize=(5, 6.2), layout="constrained")
    grid = figure.add_gridspec(6, 4)
    board = figure.add_subplot(grid[:2, :2], title="the board")
    draw_board(board, game, 13)
    places = [grid[row, column] for row in range(6) for column in range(4) if row > 1 or column > 1]
    planes = Simulator(game.rules).observe(game.cards[None])[0]
    for number, (plane, name) in enumerate(zip(planes, PLANE_NAMES, strict=True)):
        axes = figure.add_subplot(places[number])
        axes.set_title(f"{number}: {f'rank {name}' if number < 12 else name}", size=11, pad=3)
        frame(axes, game.rules.ranks)
        for (row, column), value in np.ndenumerate(plane):
            colour = "#1f5f9f" if value else "white"
            draw_cell(axes, row, column, str(value or ""), colour, 9, "white")
    return figure


def actions_figure(game: Game) -> Figure:
    figure = Figure(figsize=(5, 4), layout="constrained")
    board, numbers = figure.subplots(2)
    board.set_title("the board")
    draw_board(board, game, 9)
    board.set(xlim=(-3, game.rules.ranks), frame_on=False)  # each cell above its action
    stride = game.rules.ranks + 3
    frame(numbers, stride)
    numbers.set_title(f"its actions, and {game.rules.redeal_action} to redeal")
    for action in range(game.rules.redeal_action):
        row, place = divmod(action, stride)
        colour = LEGAL if game.mask[action] else "white"
        draw_cell(numbers, row, place, str(action), colour, 10, "black")
    numbers.axvline(4, color="black", linewidth=2)
    labels = [*(f"2{sign}" for sign in "♣♦♥♠"), *map(str, range(1, game.rules.ranks))]
    numbers.set_xticks(np.arange(stride) + 0.5, labels)
    numbers.tick_params(length=0)
    numbers.set_xlabel("a 2 to column 0           the gap in this column", loc="left")
    return figure


if __name__ == "__main__":
    planes_figure(Game.deal(6, Rules(ranks=5))).savefig(IMAGES / "planes.png", dpi=DPI)
    actions_figure(Game.deal(17)).savefig(IMAGES / "actions.png", dpi=DPI)
