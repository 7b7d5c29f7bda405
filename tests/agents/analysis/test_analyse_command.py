"""`gaps analyse`, and the verdicts in datasets."""

import json
from pathlib import Path

import minari
import numpy as np
import oracle
import pytest
from support import SAMPLES, play_randomly

from gaps_agents import evaluate, load, redeal_chance
from gaps_env import Game, Rules, save_record

PUZZLES = "analyse greedy --env GapsPuzzle-5-v0 --games 30 --workers 1"


def test_a_record_is_told_in_a_players_words(gaps):
    game = Game.from_text("2C 3C -- 4C\n2D -- 4D 3D\n2H 3H 4H --\n2S 3S 4S --", redeals_left=0)
    save_record(game, "open.json")
    assert "The win was still there" in gaps("analyse open.json").out
    game = Game.deal(0, Rules(ranks=5, redeal_anytime=True))
    game.play(game.rules.redeal_action)
    save_record(game, "early.json")
    told = gaps("analyse early.json").out
    assert "Move 1 threw the win away" in told
    assert "Played: redeal" in told
    assert "estimates" in told


def test_a_records_json_is_as_stored(gaps):
    save_record(play_randomly(Game.deal(1, Rules(ranks=6))), "game.json")
    stored = json.loads((SAMPLES / "analysis-v1.json").read_text())
    ours = json.loads(gaps("analyse game.json --nodes 1000000 --json").out)
    assert ours.keys() >= stored.keys()
    for one, other in zip(ours["rounds"], stored["rounds"], strict=True):
        assert one.keys() >= other.keys()
        for key in ("start", "end", "verdict", "fatal_move"):
            assert one[key] == other[key]
        # The chance is an estimate from the shipped tables, which a release may learn again.
        stop = other["stop"]
        assert one["stop"] == (stop and stop | {"chance": redeal_chance(stop["runs"], ranks=6)})


@pytest.mark.slow
def test_an_agents_choices_are_counted_as_brute_force_counts_them(gaps):
    results = evaluate(load("greedy"), 30, env="GapsPuzzle-5-v0", keep_actions=True)
    rules, choices = results.rules, {"kept": 0, "fatal": 0, "undecided": 0}
    for deal, actions in zip(results.games["deal"].tolist(), results.actions, strict=True):
        board = oracle.first_layout(deal, rules)
        for action in actions:
            after = {a: oracle.after(board, fill) for a, fill in oracle.fills(board, rules).items()}
            wins = {a: oracle.winnable(child, rules) for a, child in after.items()}
            if len(set(wins.values())) == 2:
                choices["kept" if wins[action] else "fatal"] += 1
            board = after[action]
    review = json.loads(gaps(PUZZLES, "--json").out)
    assert review["choices"] == choices
    assert review["losses"]["threw away round 1"] == 30 - results.wins == choices["fatal"] > 0
    assert review.items() >= json.loads((SAMPLES / "review-v1.json").read_text()).items()


@pytest.mark.slow
def test_an_agents_losses_are_split_and_drawn(gaps):
    told = gaps("analyse random --ranks 5 --games 20 --workers 1 --plot out/losses.png").out
    assert "threw away round" in told
    assert "real choices" in told
    assert Path("out/losses.png").read_bytes().startswith(b"\x89PNG")


def test_unknown_rounds_get_no_blame(gaps):
    review = json.loads(
        gaps("analyse random --redeals 0 --games 3 --nodes 1 --json --workers 1").out
    )
    assert review["losses"]["undecided"] == review["rounds"][0]["unknown"] == 3
    assert not any(review["choices"].values())


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("analyse nowhere.json", "nowhere.json: No such file"),
        ("analyse game.json --games 5", "a record takes only"),
        ("analyse nobody", "no agent 'nobody'"),
        ("analyse greedy --plot a.txt", "must end in .png"),
        ("analyse greedy --nodes 0", "nodes must be"),
        ("analyse greedy --games 0", "games must be"),
    ],
)
def test_mistakes_get_a_message(gaps, line, reason):
    assert gaps(line).fails_with(reason)


@pytest.mark.slow
@pytest.mark.parametrize("env", ["Gaps-v0", "GapsFeatures-v0"])
def test_a_dataset_carries_the_verdict_of_every_legal_fill(gaps, monkeypatch, tmp_path, env):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    flags = "--ranks 4 --games 6 --verdict-nodes 100000 --workers 1"
    assert gaps(f"dataset random --id judged-v0 --env {env} {flags}").status == 0
    dataset, seen = minari.load_dataset("judged-v0"), set()
    played = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(6)), strict=True):
        played.reset(options=about["options"])
        game = played.get_wrapper_attr("game")
        masks, verdicts = episode.observations["action_mask"], episode.infos["verdicts"]
        assert verdicts.shape == masks.shape
        for action, mask, codes in zip(episode.actions, masks, verdicts, strict=False):
            board, expected = oracle.parse(game.to_text()), np.zeros_like(codes)
            fills = oracle.fills(board, game.rules)
            for choice in np.flatnonzero(mask):
                if fill := fills.get(choice if env == "Gaps-v0" else game.slot_actions[choice]):
                    expected[choice] = 2 - oracle.winnable(oracle.after(board, fill), game.rules)
            assert codes.tolist() == expected.tolist()
            seen |= set(codes.tolist())
            played.step(action)
    assert seen >= {0, 1, 2}
