import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from support import SAMPLES, assert_same

from gaps_agents import evaluate, load, load_model, solve, train
from gaps_agents.core import run_folder
from gaps_agents.learners.expert import learner
from gaps_agents.learners.expert.lessons import take_lessons
from gaps_agents.learners.expert.search_teacher import search_teacher
from gaps_agents.learners.expert.self_teacher import BACKUPS, Backup, self_teacher
from gaps_agents.loading.guides import no_guide
from gaps_agents.networks import storage
from gaps_agents.planning.guided.beam_steps import fills_of
from gaps_agents.settings import Settings, read_settings
from gaps_env import Game, InputError, Rules, Simulator
from gaps_env.compiled import games_from_cards
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.puzzles import puzzle_rules

TINY = {"algorithm": "expert", "ranks": 6, "envs": 32, "batch_size": 64, "teacher_width": 8}
TINY |= {"steps": 1200, "threads": 1, "validations": 1, "validation_games": 8, "test_games": 0}
TEACHERS = pytest.mark.parametrize(
    "teacher",
    [partial(search_teacher, 8, 1000)]
    + [partial(self_teacher, backup, no_guide, "locked", 1000) for backup in BACKUPS.values()],
    ids=["search", *BACKUPS],
)


class Flat(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.head = torch.nn.Linear(4 * rules.ranks + 1, rules.num_actions + 1)

    def forward(self, cards):
        out = self.head(cards.to(self.head.weight) / 48)
        return out[:, 1:], out[:, :1]


def lessons_of(teacher, deals, rules):
    return take_lessons(
        teacher, Simulator(rules).deal(range(deals)), rules, "locked", np.random.default_rng(0)
    )


def state_of(folder):
    return storage.load(Path(folder, run_folder.CHECKPOINT_FILE)).tensors


@TEACHERS
@pytest.mark.parametrize(
    "rules", [puzzle_rules(7), Rules(ranks=8), Rules(ranks=6, redeal_anytime=True)]
)
def test_lessons_hold_legal_moves_and_boards_of_one_round(teacher, rules):
    (boards, outcomes, moves), wins = lessons_of(teacher, 40, rules)
    assert wins > 5
    assert len(boards) > 100
    assert (boards[:, :, -1] == boards[:, :1, -1]).all()
    assert not ((outcomes < 0) | (outcomes > 1)).any()
    masks = Simulator(rules).mask(boards.reshape(-1, boards.shape[2]))[:: boards.shape[1]]
    has_fills = masks[:, :-1].any(1)
    assert_same(np.isfinite(moves)[has_fills, :-1], masks[has_fills, :-1] == 1)
    assert set(boards[~has_fills, 0, -1]) >= set(range(1, rules.redeals + 1))
    assert np.isfinite(outcomes[~has_fills]).all()


@TEACHERS
def test_a_redeal_is_not_the_one_of_the_numbered_deal(teacher):
    def second_rounds(seed):
        def watched(starts, rules, _):
            seen.append(starts)
            return teacher(starts, rules, np.random.default_rng(0))

        seen = []
        take_lessons(
            watched, Simulator().deal(range(10)), Rules(), "locked", np.random.default_rng(seed)
        )
        return seen[1]

    assert (second_rounds(1) != second_rounds(2)).any(1).all()


def test_the_self_teacher_passes_a_win_up_to_the_moves_that_lead_to_it():
    rules = puzzle_rules(5)
    blind = partial(self_teacher, BACKUPS["self"]._replace(width=4096), no_guide, "sparse", 1000)
    starts = Simulator(rules).deal(range(60))
    boards, outcomes, moves = blind(starts, rules, np.random.default_rng(0))[0]
    taught = np.flatnonzero(outcomes[:, 0] > 0.5)
    assert len(taught) > 50
    for lesson in taught:
        game = Game.from_cards(boards[lesson, 0], rules)
        game.play(int(moves[lesson].argmax()))
        assert game.won or solve(game).verdict == "winnable"


def test_the_greedy_teacher_promises_only_the_wins_of_the_guides_first_choices():
    rules, simulator = puzzle_rules(5), Simulator(puzzle_rules(5))

    def whims(cards, masks):
        return None, 0.4 + 0.1 * np.sin(cards @ np.sqrt(np.arange(cards.shape[1])))

    def first_choices_win(cards):
        while (games := games_from_cards(cards, rules))["moves"]:
            after = fills_of(games, np.arange(1), simulator.mask(cards), None)[2]
            ends = games_from_cards(after, rules)
            is_won = ends["board"]["locked"] == rules.num_cards
            cards = after[None, np.where(ends["moves"], whims(after, None)[1], is_won).argmax()]
        return games["board"]["locked"] == rules.num_cards

    def kept_promises(takes_first_choice):
        backup, starts = Backup(4096, 1, (0, 0), takes_first_choice), simulator.deal(range(200))
        rng = np.random.default_rng(0)
        boards, outcomes, _ = self_teacher(backup, whims, "sparse", 1000, starts, rules, rng)[0]
        return [first_choices_win(board[None]) for board in boards[outcomes[:, 0] > 0.99, 0]]

    assert len(kept := kept_promises(True)) > 30
    assert all(kept)
    assert not all(kept_promises(False))


@pytest.mark.long
@pytest.mark.parametrize("teacher", ["self", "greedy", "search --teacher-width 32"])
def test_it_learns_to_guide_the_beam_and_to_play(gaps, teacher):
    line = "train --algorithm expert --env GapsPuzzle-7-v0 --out a --steps 30000 --threads 1"
    line += f" --beam 2 --validations 1 --validation-games 600 --test-games 600 --teacher {teacher}"
    assert "unguided,beam=2" in gaps(line).out
    ours, control, greedy, _ = json.loads(Path("a/results.json").read_text())["agents"]
    untrained, trained = run_folder.curve_of(Path("a"))
    assert trained.win_rate > untrained.win_rate + 0.12
    assert ours["interval"][0] > control["interval"][1]
    assert evaluate(load("a", beam=None), 600).interval[0] > greedy["interval"][1]
    assert gaps("plot a --out a.png").status == 0


@pytest.mark.long
def test_it_learns_that_a_stuck_board_is_worth_more_with_more_redeals(tmp_path):
    run = train(
        tmp_path, **TINY | {"ranks": 9, "steps": 20_000, "teacher_width": 2, "learning_rate": 0.02}
    )
    boards = lessons_of(partial(search_teacher, 2, 0), 40, run.settings.rules)[0].boards
    stuck = boards[boards[:, 0, -1] > 0, 0]
    values = []
    for redeals in (1, 2):
        stuck[:, -1] = redeals
        values.append(load(tmp_path / run_folder.CHECKPOINT_FILE).policy_and_value(stuck)[1].mean())
    assert values[1] > values[0] + 0.03


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {"threads": 2, "puzzle_share": 0.5, "teacher": "greedy"},
        {"teacher": "search"},
        {"network": Flat},
    ],
)
def test_a_resumed_run_ends_as_one_that_was_never_stopped(tmp_path, changes):
    def stop(run):
        raise ZeroDivisionError

    whole = train(tmp_path / "whole", **TINY | changes)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "cut", on_update=stop, **TINY | changes)
    resumed = train(
        resume=tmp_path / "cut",
        on_update=lambda run: None,
        **{"network": Flat} if "network" in changes else {},
    )
    assert resumed.metrics["train/n_updates"] == whole.metrics["train/n_updates"] > 1
    torch.testing.assert_close(state_of(resumed.folder), state_of(whole.folder), atol=0, rtol=0)
    assert run_folder.settings_of(whole.folder).teacher == changes.get("teacher", "self")


@pytest.mark.slow
@pytest.mark.parametrize("deals", ["train", f"{2**40}:{2**40 + 5}"])
def test_it_plays_only_its_training_deals(tmp_path, deals):
    seen = []
    changes = {
        "deals": deals,
        "on_update": lambda run: seen.extend(run.learner.envs.state_dict()["deal"]),
    }
    train(tmp_path, **TINY | changes)
    assert min(seen) >= FIRST_TRAINING_DEAL
    assert len(set(seen)) == (len(seen) if deals == "train" else 5)


@pytest.mark.slow
@pytest.mark.parametrize("env", ["Gaps-v1", "GapsPuzzle-5-v0"])
def test_doubt_lowers_what_is_taught_only_while_a_redeal_is_left(tmp_path, monkeypatch, env):
    taught = []

    def watched(*arguments):
        lessons, wins = take_lessons(*arguments)
        taught.append(np.nanmean(lessons.outcomes))
        return lessons, wins

    monkeypatch.setattr(learner, "take_lessons", watched)
    for doubt in (0, 0.2):
        changes = {"env": env, "ranks": 5, "steps": 1, "teacher_doubt": doubt}
        train(tmp_path / str(doubt), **TINY | changes)
    sure, doubtful = taught
    assert doubtful < sure - 0.02 if env == "Gaps-v1" else doubtful == sure


@pytest.mark.slow
def test_it_has_no_sb3_model_but_its_weights_make_one(tmp_path):
    run = train(tmp_path, **TINY | {"init_from": "expert", "network": "graph-pair", "steps": 1})
    with pytest.raises(InputError, match="only a run of PPO"):
        _ = run.model
    assert load_model(run.folder).settings.algorithm == "ppo"


def test_version_3_of_the_settings_opens():
    settings = read_settings(SAMPLES / "settings-v3.json")
    assert (settings.algorithm, settings.teacher, settings.beam) == ("expert", "self", 4)
    assert Settings.from_data(settings.to_data()) == settings


@pytest.mark.long
def test_the_shipped_one_is_small_and_beats_its_control():
    ours, control = (
        evaluate(load(name, beam=4), 300, env="GapsPuzzle-9-v0", deals="validation")
        for name in ("expert", "unguided")
    )
    assert ours.interval[0] > control.interval[1] + 0.1
    assert (storage.SHIPPED / "expert" / storage.POLICY_FILE).stat().st_size < 10e6


def test_puzzles_that_it_was_trained_on_give_no_notice(recwarn):
    agent = load("expert")
    agent.prepare(puzzle_rules(13))
    assert not recwarn
    with pytest.warns(UserWarning, match="ranks=9"):
        agent.prepare(puzzle_rules(9))
