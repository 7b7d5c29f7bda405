"""What a replay's page holds. `test_replay_in_browser.py` opens it."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES

from gaps_agents import Replay, analyse, evaluate, load, play_deal
from gaps_env import Game, InputError, Rules, load_record, save_record

RECORD = SAMPLES / "record-v1-board.json"


def data_of(page):
    return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])


def shuttling(moves):
    """A full board with 12 or more legal moves throughout, which makes the largest frames."""
    cards = [rank + suit for rank in "23456789TJQK" for suit in "CDHS"][::-1]
    rows = [["--", *cards[12 * row : 12 * row + 12]] for row in range(4)]
    game = Game.from_text("\n".join(map(" ".join, rows)), stop_loops=False)
    for move in range(moves):
        game.play(game.rules.fill_action(move % 2, 0, 1))
    return game


@pytest.mark.filterwarnings("ignore:these weights were trained")
def test_a_network_adds_its_probabilities_and_values(gaps):
    assert "Wrote page.html" in gaps("replay --agent ppo --html page.html", RECORD).out
    frames, game = data_of(Path("page.html").read_text())["frames"], load_record(RECORD)
    assert (len(frames), frames[-1]["outcome"]) == (39, "Won in 38 moves.")
    chances, value = load("ppo").explain(game.restarted())
    first = frames[0]["position"]
    assert [move[2] for move in first["moves"]] == pytest.approx(list(chances.values()), abs=1e-3)
    assert first["value"] == pytest.approx(
        min(value + first["locked"] / game.rules.num_cards, 2), abs=1e-3
    )


@pytest.mark.slow
def test_a_saved_game_shows_the_probabilities_that_the_agent_had(gaps):
    gaps("evaluate ppo --deals 33 --save-lost . --save-won .")
    gaps("replay ppo-33.json --agent ppo --html page.html")
    frames = data_of(Path("page.html").read_text())["frames"]
    for frame in frames[:-1]:
        if ends := frame["played"]["ends"]:
            assert max(frame["position"]["moves"], key=lambda move: move[2])[:2] == ends
    assert any(frame["position"]["idle"] for frame in frames[:-1])


@pytest.mark.slow
def test_winning_lines_keep_to_the_mask_of_the_record(tmp_path):
    lines = 0
    for deal in range(40):
        game = play_deal(deal, load("random"), env="Gaps-v1", rules=Rules(ranks=5))
        save_record(game, tmp_path / "game.json")
        game = load_record(tmp_path / "game.json")
        analysis = analyse(game, nodes=100_000)
        data = data_of(Replay(game, analysis=analysis).html)
        for one, shown in zip(analysis.rounds, data["rounds"], strict=True):
            if one.better_action is not None:
                allowed = data["frames"][one.fatal_move]["position"]["moves"]
                assert [*shown["line"][0]["played"]["ends"], None] in allowed
                assert shown["line"][-1]["position"]["ending"] == "won"
                lines += 1
    assert lines >= 10


def test_another_agent_adds_the_moves_that_it_would_have_made():
    agent, game = load("random"), Game.deal(0)
    agent.act = lambda game: game.legal_actions()[0]
    game.play(game.legal_actions()[-1])
    game.play(game.legal_actions()[0])
    first, second, _ = data_of(Replay(game, agent).html)["frames"]
    assert first["preferred"]["ends"] == first["position"]["moves"][0][:2]
    assert "preferred" not in second


def test_an_agents_own_game_is_the_one_that_evaluate_plays(gaps):
    agent, rules = load("random"), Rules(ranks=6)
    line = evaluate(agent, deals=[3], env="Gaps-v1", rules=rules, keep_actions=True).actions[0]
    game = play_deal(3, agent, env="Gaps-v1", rules=rules)
    assert list(game.history) == line
    gaps("replay --deal 3 --agent random --env Gaps-v1 --ranks 6 --html page.html")
    assert data_of(Path("page.html").read_text())["frames"] == data_of(Replay(game).html)["frames"]


@pytest.mark.slow
def test_the_longest_replay_is_under_a_megabyte():
    agent = load("random")
    agent.explain = lambda game: (dict.fromkeys(game.legal_actions(), 1 / 7), -1 / 7)
    assert len(Replay(shuttling(1000), agent).html.encode()) < 10**6
    with pytest.raises(InputError, match="up to 1,000 moves"):
        Replay(shuttling(1001))


def test_names_stay_text_in_a_notebook_too():
    name = '</script><!--"$data\udcff'
    replay = Replay(Game.deal(0), title=name)
    assert data_of(replay.html)["title"] == name[:-1] + "?"
    framed = re.fullmatch('<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', replay._repr_html_())
    assert html.unescape(framed[1]) == replay.html


def test_the_analysis_must_be_of_the_same_game():
    analysis = analyse(Game.deal(0), nodes=1)
    assert data_of(Replay(Game.deal(0), analysis=analysis).html)["rounds"]
    others = [Game.deal(1), Game.deal(0, stop_loops=False), Game.deal(0, Rules(twos_move=False))]
    for other in [load_record(RECORD), *others]:
        with pytest.raises(InputError, match="for this game"):
            Replay(other, analysis=analysis)


@pytest.mark.slow
def test_a_page_needs_no_extra(tmp_path):
    program = (
        "import sys; sys.modules.update(starlette=None, uvicorn=None, pygame=None);"
        "from gaps_agents.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    )
    page = tmp_path / "page.html"
    subprocess.run([sys.executable, "-c", program, "replay", RECORD, "--html", page], check=True)
    assert data_of(page.read_text())["title"] == RECORD.name


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", "either a record"),
        ("--deal 3 --html a.html", "needs an --agent"),
        ("a.json --gif a.gif --agent ppo", "--agent needs --html"),
        ("a.json --gif a.gif --analyse", "--analyse needs --html"),
        ("a.json --html a.html --seconds 1", "goes with --analyse"),
        ("a.json --html a.html --ranks 5", "its own rules"),
        ("a.json --html a.json", "end in .html"),
    ],
)
def test_wrong_flags_are_explained(gaps, flags, reason):
    assert gaps(f"replay {flags}").fails_with(reason)


def test_with_no_file_to_write_the_page_opens_in_a_browser(gaps, monkeypatch, tmp_path):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shown = gaps("replay --agent greedy", RECORD).out
    (page,) = tmp_path.glob("gaps-*/replay.html")
    assert (opened, str(page) in shown) == ([page.as_uri()], True)
    assert '"agent":"greedy"' in page.read_text()
