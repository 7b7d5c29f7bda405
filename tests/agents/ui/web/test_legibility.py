"""Both pages on screens of every shape."""

import pytest
from browsing import CROWDED, ILLEGIBLE, crowded_replay, in_a_browser, open_board, press
from playwright.sync_api import expect
from support import OPEN_STARTS

pytestmark = in_a_browser

PHONES = [(320, 568), (364, 780), (375, 667), (390, 844), (480, 800)]
SCREENS = [*PHONES, (560, 1280), (600, 900), (720, 1280), (768, 1024), (1440, 2560)]


def faults_by_screen(page):
    faults = {}
    for screen in SCREENS:
        for width, height in (screen, screen[::-1]):
            page.set_viewport_size({"width": width, "height": height})
            faults[width, height] = page.evaluate(ILLEGIBLE)
    return {screen: found for screen, found in faults.items() if found}


@pytest.mark.parametrize("board", [CROWDED, OPEN_STARTS], ids=["13 ranks", "4 ranks"])
def test_a_game_is_legible(page, board):
    open_board(page, board)
    assert not faults_by_screen(page)
    press(page, "Hint")
    expect(page.locator("#status")).to_contain_text("Value")
    assert not faults_by_screen(page)


def test_a_replay_is_legible_with_the_widest_labels(context, tmp_path):
    page = context.new_page()
    page.goto(crowded_replay(tmp_path))
    expect(page.locator(".cell .chance")).to_have_count(6)
    assert not faults_by_screen(page)
