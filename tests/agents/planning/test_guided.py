import pytest
from support import assert_same

from gaps_agents import evaluate, load
from gaps_env import Rules

pytestmark = pytest.mark.filterwarnings("ignore:these weights were trained")


@pytest.mark.long
def test_a_beam_beats_its_network_whatever_the_batch():
    options = {"deals": "validation", "env": "Gaps-v1", "rules": Rules(ranks=9, redeals=1)}
    alone, beam = (evaluate(load("ppo", **more), 80, **options) for more in ({}, {"beam": 8}))
    assert beam.interval[0] > alone.interval[1]
    assert not beam.games["illegal_actions"].any()
    assert_same(evaluate(load("ppo", beam=8), 6, batch_size=2, **options).games, beam.games[:6])


@pytest.mark.slow
def test_a_wide_beam_wins_every_small_puzzle(gaps):
    assert (
        "100.00%" in gaps("evaluate ppo,beam=256 --env GapsPuzzle-5-v0 --games 40 --workers 1").out
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "switches", [{"fixed_suits": True}, {"redeal_anytime": True}, {"end_when_hopeless": False}]
)
def test_it_finishes_its_games_under_other_rules(switches):
    games = evaluate(load("ppo", beam=2), 10, rules=Rules(ranks=6, **switches)).games
    assert games["illegal_actions"].sum() == games["truncated"].sum() == 0


@pytest.mark.parametrize(
    ("options", "reason"), [({"beam": 0}, "beam"), ({"beam": 2, "sample": True}, "not both")]
)
def test_mistakes_are_named(options, reason):
    with pytest.raises(ValueError, match=reason):
        load("ppo", **options)
