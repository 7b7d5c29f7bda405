"""Programs written against the first release keep working. Never regenerate these samples."""

import json

import gymnasium as gym
import pytest
from support import BOARD, SAMPLES

import gaps_agents
from gaps_env import Game, Rules

from .surface import describe, flags_of

NAMES, FLAGS, MOVES = (
    json.loads((SAMPLES / f"{name}-v1.json").read_text()) for name in ("names", "flags", "moves")
)
BY_NAME_ONLY = ("KEYWORD_ONLY", "VAR_KEYWORD", "VAR_POSITIONAL")


def assert_takes_the_same_calls(now, released):
    positional = [one for one in released if one[1] not in BY_NAME_ONLY]
    assert [one[0] for one in now[: len(positional)]] == [one[0] for one in positional]
    defaults = {name: default for name, kind, default in released if not kind.startswith("VAR")}
    assert defaults.keys() <= {name for name, _, _ in now}
    for name, kind, default in now:
        if name not in defaults:
            assert default is not None or kind.startswith("VAR")
        elif defaults[name] is not None:
            assert default == defaults[name]
    for _, kind, _ in released:
        assert not kind.startswith("VAR") or kind in [one[1] for one in now]


@pytest.mark.parametrize("path", NAMES)
def test_a_name_keeps_its_members_and_arguments(path):
    now = describe(path)
    assert now.keys() >= NAMES[path].keys()
    for member, released in NAMES[path].items():
        if released is not None:
            assert_takes_the_same_calls(now[member], released)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")  # or help comes in several columns
    assert set(flags_of(command)) >= set(FLAGS[command])


@pytest.mark.filterwarnings("ignore:these weights were trained")
@pytest.mark.parametrize("case", MOVES)
def test_an_agent_keeps_its_moves(case):
    name, options, rules = json.loads(case)
    agent, lines = gaps_agents.load(name, **options), MOVES[case]
    results = gaps_agents.evaluate(agent, len(lines), rules=Rules(**rules), keep_actions=True)
    assert results.actions == lines


def test_the_envs_keep_their_keywords_and_attributes():
    from gaps_agents.ppo.vec_env import GapsVecEnv

    keywords = vars(Rules(ranks=6)) | {
        "rules": Rules(),
        "observation": "cards",
        "reward": "potential",
        "gamma": 0.9,
        "illegal": "raise",
        "illegal_penalty": 1,
        "deals": [3, 4],
        "max_episode_steps": 9,
        "render_mode": "ansi",
    }
    single = gym.make("gaps_env:Gaps-v0", **keywords)
    many = gym.make_vec("Gaps-v0", 2, threads=2, autoreset_mode="SameStep", **keywords)
    native = GapsVecEnv(2, seed=0, skip_forced=False, threads=2, **keywords)
    first = [*Game.deal(3, Rules(ranks=6)).grid.flat, 2]
    assert single.reset()[0].tolist() == many.reset()[0][0].tolist() == first
    assert native.reset()[0].tolist() == first
    assert single.unwrapped.rules == many.rules == native.rules == Rules(ranks=6)
    assert single.unwrapped.game.to_text() == many.game(0).to_text()


def test_the_shipped_policy_keeps_its_attributes():
    from gaps_agents.ppo.networks import ChainNetwork

    model, agent = gaps_agents.load_model("ppo"), gaps_agents.load("ppo")
    assert isinstance(model.policy.network, ChainNetwork)
    assert sum(weights.numel() for weights in model.policy.network.parameters()) == 99_843
    assert (agent.settings.width, model.settings.rules) == (96, Rules())
    chances, value = agent.explain(Game.from_text(BOARD))
    assert chances == pytest.approx({15: 0.346373, 27: 0.60398, 38: 0.049646}, abs=1e-5)
    assert value == pytest.approx(1.112995, abs=1e-5)
