"""Whatever array reaches a public call, it answers or raises. Kernels check nothing themselves."""

import contextlib
import functools
import random
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaps_agents import Turns, as_agent, load
from gaps_env import Game, InputError, Rules, Simulator
from gaps_env.batching.positions import describe, planes_from_cards

RULES = Rules(ranks=6)
SIM = Simulator(RULES)


@functools.cache
def agents():
    return (
        load("greedy"),
        load("random"),
        load("ppo"),
        load("ppo", beam=1),
        as_agent(lambda _, masks: masks.argmax(1), "GapsFeatures-v0"),
    )


@st.composite
def spoiled(draw, array):
    """The array, with some of its shape, type, layout and values changed."""
    array = array.copy()
    for _ in range(draw(st.integers(0, 2))):
        array.flat[draw(st.integers(0, array.size - 1))] = np.array(
            draw(st.integers(-2, 300))
        ).astype(array.dtype)
    changes = [
        lambda a: a,
        lambda a: a[:1],
        lambda a: a[:0],
        lambda a: a[..., :-1],
        lambda a: a[::-1],
        lambda a: a[0],
        lambda a: np.concatenate([a] * 50),
        lambda a: a.astype(float),
        lambda a: a.astype(">i8"),
        np.asfortranarray,
    ]
    return draw(st.sampled_from(changes[:1] * 6 + changes))(array)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@given(st.data())
@settings(max_examples=150)
def test_every_way_into_a_kernel_is_guarded(data):
    sound = SIM.deal(range(3))
    cards, masks, numbers = (data.draw(spoiled(a)) for a in (sound, SIM.mask(sound), np.arange(3)))

    def step_from(observation):
        envs = gym.make_vec("Gaps-v1", 3, rules=RULES, starts=cards, observation=observation)
        envs.reset(options={"deal": numbers})
        envs.reset()
        envs.step(numbers)

    def ask(agent):
        agent.reset_batch(range(3))
        agent.act_batch(Turns(RULES, cards, masks, numbers))

    for call in (
        *(
            functools.partial(one, cards)
            for one in (SIM.mask, SIM.expand, SIM.permute, SIM.slot_actions)
        ),
        *(
            functools.partial(one, cards, RULES)
            for one in (describe, planes_from_cards, Game.from_cards)
        ),
        *(functools.partial(ask, agent) for agent in agents()),
        *(functools.partial(step_from, name) for name in ("cards", "features")),
        lambda: SIM.step(cards, numbers, numbers),
        lambda: SIM.observe(cards, "features"),
        lambda: SIM.deal(numbers),
        lambda: Game(RULES, cards),
        lambda: agents()[2].policy_and_value(cards, RULES, masks),
    ):
        with contextlib.suppress(InputError):
            call()

    is_batch = cards.dtype == np.uint8 and cards.shape[1:] == sound.shape[1:]
    if (
        is_batch
        and (np.sort(cards[:, :-1]) == np.sort(sound[0, :-1])).all()
        and (cards[:, -1] <= 2).all()
    ):
        assert SIM.mask(cards).any(1).all()
    else:
        with pytest.raises(ValueError, match=r"possible|shape"):
            SIM.mask(cards)


@pytest.mark.parametrize("name", ["greedy", "random", "ppo"])
def test_turns_whose_arrays_do_not_fit_are_refused(name):
    turn = Turns.of(Game.deal(0))
    with pytest.raises(ValueError, match="100000 turns need masks"):
        load(name).act_batch(turn._replace(cards=turn.cards.repeat(100_000, 0)))


def test_threads_that_share_a_game_leave_it_whole():
    env = gym.make("Gaps-v1", observation="cards").unwrapped
    env.reset(seed=0)

    def meddle(seed):
        rng = random.Random(seed)
        for _ in range(3000):
            game = env.game
            with contextlib.suppress(ValueError):
                rng.choice([env.step, game.play])(rng.choice(game.legal_actions() or [0]))
            if game.over:
                env.reset()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(meddle, range(4)))
    assert Game.from_cards(env.game.cards).runs == env.game.runs
