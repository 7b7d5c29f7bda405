import gymnasium as gym
import minari
import numpy as np
import pytest

from gaps_agents import make_puzzles
from gaps_env import Game, InputError, Rules
from gaps_env.puzzles import puzzle_deals


@pytest.mark.parametrize(("ranks", "moves"), [(4, None), (6, 5), (8, 1)])
def test_every_line_wins_its_puzzle(ranks, moves):
    puzzles = make_puzzles(30, ranks, moves)
    assert puzzles.rules == Rules(ranks=ranks, redeals=0, twos_move=False)
    assert (puzzles.cards.dtype, puzzles.cards.shape) == (np.uint8, (30, 4 * ranks + 1))
    for cards, line in zip(puzzles.cards, puzzles.lines, strict=True):
        game = Game.from_cards(cards, puzzles.rules)
        for action in line:
            game.play(action)
        assert game.won
    env = gym.make("Gaps-v1", rules=puzzles.rules, starts=puzzles.cards, observation="cards")
    assert env.reset(seed=0)[0].tolist() in puzzles.cards.tolist()


def test_the_dial_cuts_the_same_lines():
    whole, cut = make_puzzles(40, 5), make_puzzles(40, 5, moves=14)
    assert cut.lines == [line[-14:] for line in whole.lines]
    is_short = np.array([len(line) <= 14 for line in whole.lines])
    assert 0 < is_short.sum() < 40
    assert ((cut.cards == whole.cards).all(1) == is_short).all()


def test_named_sets_go_in_order_and_training_deals_follow_the_seed():
    for name in ("test", "validation"):
        assert tuple(make_puzzles(60, 5, deals=name, seed=3).deals) == puzzle_deals(5, name)[:60]
    first, again, other = (make_puzzles(n, 5, seed=s).deals for n, s in ((9, 0), (20, 0), (9, 1)))
    assert first.tolist() == again[:9].tolist()
    assert first.min() >= 2**32
    assert not set(first) & set(other)


@pytest.mark.parametrize(
    "wrong",
    [{"count": 0}, {"count": 10**7}, {"ranks": 14}, {"moves": 0}, {"deals": "all"}, {"seed": -1}],
)
def test_impossible_requests_are_refused(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} must be"):
        make_puzzles(**{"count": 5} | wrong)


@pytest.mark.slow
def test_a_dataset_takes_deals_and_says_which_games_were_won(gaps, monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "data"))
    line = "dataset greedy --env GapsPuzzle-5-v0 --deals validation --games 20 --workers 1 --id"
    gaps(line, "all-v0"), gaps(line, "won-v0", "--won-only")
    every, won = minari.load_dataset("all-v0"), minari.load_dataset("won-v0")
    about = list(every.storage.get_episode_metadata(range(20)))
    assert tuple(one["options"]["deal"] for one in about) == puzzle_deals(5, "validation")[:20]
    paid = [bool(episode.rewards[-1] > 1) for episode in every]
    assert [one["won"] for one in about] == [one.infos["is_success"][-1] for one in every] == paid
    assert 0 < won.total_episodes == sum(paid) < 20
    assert all(episode.rewards[-1] > 1 for episode in won)
    assert gaps("dataset random --id no-v0 --games 2 --redeals 0 --won-only").fails_with("won none")
