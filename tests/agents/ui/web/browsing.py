"""What a person does with the pages, and sees on them."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from gaps_agents import Replay, load, play_deal
from gaps_env import Game, Rules

RULES = Rules(ranks=5, redeals=1)
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = int(
    os.environ.get("PATIENCE_MS", 300_000)
)  # a first start compiles, perhaps on a busy machine

# A gap for all four 2s and one for a 10, and a 10 that wears a badge.
CROWDED = """\
-- 2D 9H JC 5D 7H 7C 5H KD KC 9S 5S JD
2S 3S TH QC KS 9D QD JS KH -- 3C 4C 5C
TS QH 4H -- 4D 7S 3H TD 4S 6C 8H 2C JH
7D 6D 8S 8D QS 3D 8C 9C -- 6S TC 2H 6H"""
ILLEGIBLE = Path(__file__).with_name("illegible.js").read_text()
SHOWS_BOARD = """wanted => {
    const all = (selector) => [...document.querySelectorAll(`#board ${selector}`)];
    const names = all(".cell").map((cell) => {
        const { x, y } = cell.getBoundingClientRect();
        const face = all(".face").find((face) => {
            const box = face.getBoundingClientRect();
            return Math.hypot(box.x - x, box.y - y) < box.width / 4;
        });
        return face ? face.textContent.trim().replace("10", "T") + face.dataset.suit : "--";
    });
    // A dropped card hangs over its gap until the server answers, and the move is not yet made.
    return !all("[data-held]").length && names.join(" ") === wanted.split(/\\s/).join(" ");
}"""

in_a_browser = [
    pytest.mark.browser,
    pytest.mark.filterwarnings("ignore:these weights were trained"),
]


def find_browser(variable, *names):
    paths = [os.environ.get(variable), *map(shutil.which, names)]
    assert any(paths), f"install {names[0]}, or name it in {variable}"
    return next(filter(None, paths))


@contextmanager
def serving(flags):
    command = [sys.executable, "-m", "gaps_agents", "play", "--web", *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def visit(context, address):
    page = context.new_page()
    page.goto(address)
    expect(page.locator("#moves")).to_have_text("0")
    return page


def press(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).click()


def cell(page, row, column):
    return page.get_by_label(f"Row {row + 1}, column {column + 1}:")


def upload(page, text, name="board.txt"):
    with page.expect_file_chooser() as chooser:
        press(page, "Open")
    with page.expect_response("**/open"):
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def centre(page, place):
    box = cell(page, *place).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def open_board(page, text):
    upload(page, text)
    expect_board(page, Game.from_text(text))


def expect_board(page, game):
    """Every card lies on the screen where the game has it."""
    page.wait_for_function(SHOWS_BOARD, arg=game.to_text())


def play(page, game, action):
    """Play by clicks, as a person would, and keep `game` in step."""
    move = game.move(action)
    if move is None:
        press(page, f"Redeal {game.redeals_left} left")
    else:
        cell(page, *move.source).click()
        others = [game.move(other) for other in game.legal_actions() if other != action]
        if any(other and other.source == move.source for other in others):
            cell(page, *move.target).click()
    game.play(action)
    expect(page.locator("#moves")).to_have_text(str(len(game.history)))


def crowded_replay(folder):
    """The address of a page with the widest labels that there are."""
    agent = load("greedy")
    agent.explain = lambda game: (dict.fromkeys(game.legal_actions(), 1.0), 1.0)
    Replay(Game.from_text(CROWDED), agent, title="long " * 40).save(folder / "page.html")
    return (folder / "page.html").as_uri()


def first_game(wanted, rules=RULES):
    return next(
        filter(wanted, (play_deal(deal, load("greedy"), rules=rules) for deal in range(99)))
    )
