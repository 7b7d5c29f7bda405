"""Both pages in Chromium, which is found on PATH or in GAPS_CHROMIUM. Run by `make test-web`."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import BOARD, ONE_FROM_WON, OPEN_STARTS, STUCK

from gaps_agents import Replay, analyse, load, play_deal
from gaps_env import Game, Rules, load_record, save_record

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore:these weights were trained")]

RULES = Rules(ranks=5, redeals=1)
PATIENCE_MS = 300_000  # a first start compiles, perhaps on a busy machine
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def serving(flags):
    command = [sys.executable, "-m", "gaps_agents", "play", "--web", *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.fixture(scope="module")
def address():
    with serving("--port 0 --ranks 5 --redeals 1 --deal 0 --agent ppo") as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("GAPS_CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium, or name it in GAPS_CHROMIUM"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def context(browser):
    errors = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert not errors


@pytest.fixture
def page(context, address):
    return visit(context, address)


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


def open_board(page, text):
    upload(page, text)
    expect_board(page, Game.from_text(text))


def expect_board(page, game):
    """Every card lies on the screen where the game has it."""
    page.wait_for_function(
        """wanted => {
            const all = (selector) => [...document.querySelectorAll(selector)];
            const names = all(".cell").map((cell) => {
                const { x, y } = cell.getBoundingClientRect();
                const face = all(".face").find((face) => {
                    const box = face.getBoundingClientRect();
                    return Math.hypot(box.x - x, box.y - y) < box.width / 4;
                });
                return face ? face.textContent.trim().replace("10", "T") + face.dataset.suit : "--";
            });
            return names.join(" ") === wanted;
        }""",
        arg=" ".join(game.to_text().split()),
    )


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


def first_game(wanted, rules=RULES):
    return next(
        filter(wanted, (play_deal(deal, load("greedy"), rules=rules) for deal in range(99)))
    )


@pytest.mark.parametrize(("won", "news"), [(True, "You won in"), (False, "The game is lost")])
def test_a_whole_game_with_a_hint_an_undo_a_redeal_and_a_reload(page, won, news):
    played = first_game(lambda game: game.won == won and game.redeals_left == 0)
    game = played.restarted()
    page.get_by_label("Deal", exact=True).fill(str(game.deal_number))
    press(page, "Go")
    expect(page).to_have_title(f"Gaps: deal {game.deal_number}")
    expect_board(page, game)

    press(page, "Hint")
    expect(page.locator("#status")).to_contain_text("Value")
    chances = load("ppo").explain(game)[0]
    shown = [int(text[:-1]) / 100 for text in page.locator(".cell .chance").all_inner_texts()]
    assert shown == pytest.approx(list(chances.values()), abs=0.006)

    for action in played.history:
        play(page, game, action)
        if action == RULES.redeal_action:
            page.reload()
            expect_board(page, game)
            press(page, "Undo")
            game.undo()
            expect_board(page, game)
            play(page, game, action)
    expect(page.locator("#status")).to_contain_text(news)
    expect_board(page, played)
    press(page, "Restart")
    expect_board(page, played.restarted())


def test_cells_say_what_they_are_and_twos_are_a_choice(page):
    open_board(page, OPEN_STARTS)
    expect(cell(page, 2, 1)).to_have_accessible_name(re.compile("3 of hearts, locked$"))
    expect(cell(page, 2, 3)).to_have_accessible_name(re.compile("dead gap$"))
    expect(cell(page, 0, 2)).to_have_accessible_name(re.compile("2 of clubs, movable$"))
    cell(page, 0, 0).click()
    expect(page.locator("[data-mark=choice]")).to_have_count(4)
    cell(page, 1, 2).click()
    expect(cell(page, 0, 0)).to_have_accessible_name(re.compile("2 of diamonds, locked"))


def test_a_game_by_keyboard_alone(page):
    open_board(page, ONE_FROM_WON)
    page.keyboard.press("Tab")  # from Open, the last button before the board
    for key in ("ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#status")).to_have_text("You won in 1 move.")
    page.keyboard.press("u")
    expect(page.locator("#moves")).to_have_text("0")
    page.keyboard.press("1")
    expect(page.locator("#status")).to_have_text("You won in 1 move.")


def test_the_solver_answers(page):
    for board, answer in ((ONE_FROM_WON, "Yes:"), (STUCK, "No:")):
        open_board(page, board)
        press(page, "Can this round still be won")
        expect(page.locator("#status")).to_contain_text(answer)


def test_an_agent_steps_plays_on_and_pauses(page):
    open_board(page, BOARD)
    press(page, "Step")
    expect(page.locator("#moves")).to_have_text("1")
    press(page, "Play on")
    expect(page.locator("#moves")).not_to_have_text(re.compile("^[12]$"))
    press(page, "Pause")
    expect(page.locator("#autoplay")).to_have_text("Play on")


def test_two_tabs_are_two_games_even_if_one_is_a_duplicate(page, context, address):
    game = Game.deal(0, RULES)
    play(page, game, game.legal_actions()[0])
    visit(context, address)
    with page.expect_popup() as opened:
        page.evaluate("void window.open(location.href)")  # which copies the tab's storage
    expect_board(opened.value, game)
    press(opened.value, "Undo")
    expect(opened.value.locator("#moves")).to_have_text("0")
    page.reload()
    expect(page.locator("#moves")).to_have_text("1")


def test_a_game_outlives_its_server(context):
    game = Game.deal(0, RULES)
    with serving("--port 0 --ranks 5 --redeals 1 --deal 0") as address:
        page = visit(context, address)
        play(page, game, game.legal_actions()[0])
    press(page, "Undo")
    expect(page.locator("#status")).to_contain_text("does not answer")
    with serving(f"--port {address.rpartition(':')[2].rstrip('/')}"):
        play(page, game, game.legal_actions()[0])
        expect_board(page, game)


def test_a_saved_game_opens_again_and_a_bad_file_is_explained(page):
    game = Game.deal(0, RULES)
    play(page, game, game.legal_actions()[0])
    with page.expect_download() as download:
        press(page, "Save")
    assert download.value.suggested_filename == "gaps-deal-0.json"
    assert load_record(download.value.path()).history == game.history
    press(page, "New deal")
    expect(page).not_to_have_title("Gaps: deal 0")
    upload(page, download.value.path().read_text())
    expect_board(page, game)
    upload(page, "no cards", name=MARKUP)
    expect(page.locator("#status")).to_contain_text(f"Cannot open {MARKUP}: a board")


def test_a_full_board_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    open_board(page, BOARD)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert cell(page, 0, 0).bounding_box()["width"] >= 24  # the least that WCAG allows a target


def test_a_replay_opens_offline(context, gaps, tmp_path):
    def fatal_moves(game):
        return [one.fatal_move for one in analyse(game).rounds if one.fatal_move is not None]

    game = first_game(fatal_moves)
    save_record(game, f"{MARKUP}.json")
    assert gaps("replay --agent ppo --analyse --html page.html", f"{MARKUP}.json").status == 0
    context.set_offline(True)
    page, asked = context.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("#title")).to_have_text(f"{MARKUP}.json")
    position = game.restarted()
    expect(page.locator("#value")).to_have_text(re.compile(r"Value by ppo: -?\d\.\d\d"))
    expect(page.locator(".cell .chance")).to_have_count(len(position.legal_actions()))

    for key in ("ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    position.play(game.history[0])
    expect_board(page, position)
    page.get_by_role("slider").fill(str(len(game.history)))
    expect_board(page, game)
    page.get_by_role("button", name="fatal move").first.click()
    expect(page.locator("#status")).to_contain_text(f"Fatal move {fatal_moves(game)[0] + 1}:")
    expect(page.locator(".cell[data-mark=fatal]")).to_have_count(2)
    assert asked == [page.url]


def test_a_replay_runs_inside_a_notebooks_page(context):
    page, game = context.new_page(), Game.from_text(ONE_FROM_WON)
    game.play(5)
    page.set_content(Replay(game)._repr_html_())
    replay = page.frame_locator("iframe")
    replay.get_by_role("button", name="Play").click()
    expect(replay.locator("#status")).to_have_text("Won in 1 move.")
