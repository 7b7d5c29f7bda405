"""A reward of the user's own is paid alike by every env and by the simulator."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from support import ONE_FROM_WON, WON, assert_same, legal_choices, positions

from gaps_env import Game, InputError, Rules, Simulator

RULES = Rules(ranks=5)


def everything(step, scale=1):
    """It depends on each field, so a wrong one shows."""
    weights = np.arange(step.cards.shape[1])
    boards = step.cards @ weights + 1e4 * (step.next_cards @ weights)
    ends = 0.25 * step.terminated + 0.5 * step.won
    return scale * (boards + step.rules.ranks * step.actions + ends + step.rewards)


def same(step):
    return step.rewards


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "keywords", [{}, {"skip_forced": True}, {"observation": "features"}, {"illegal_penalty": 0.5}]
)
def test_the_vector_env_pays_as_single_envs_do(mode, keywords):
    keywords = keywords | {"rules": RULES, "reward": everything, "max_episode_steps": 20}
    ours = gym.make_vec("Gaps-v1", 6, autoreset_mode=mode, **keywords)
    theirs = gym.vector.SyncVectorEnv(
        [partial(gym.make, "Gaps-v1", **keywords)] * 6, autoreset_mode=mode
    )
    ours.reset(seed=0)
    theirs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(150):
        actions = legal_choices(ours.action_masks(), rng)
        actions[0] = rng.integers(ours.single_action_space.n)
        assert_same(ours.step(actions)[:4], theirs.step(actions)[:4])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_it_starts_from_the_reward_locked_and_the_penalty_comes_on_top(mode):
    keywords = {"rules": RULES, "illegal_penalty": 0.1, "autoreset_mode": mode}
    ours, theirs = (gym.make_vec("Gaps-v1", 9, reward=one, **keywords) for one in (same, "locked"))
    ours.reset(seed=0)
    theirs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(200):
        actions = legal_choices(ours.action_masks() | (rng.random((9, 33)) < 0.03), rng)
        assert_same(ours.step(actions)[1], theirs.step(actions)[1])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_it_sees_the_winning_board_and_no_step_that_only_deals(mode):
    def watch(step):
        seen.append(step)
        return step.rewards + 5

    seen = []
    envs = gym.make_vec("Gaps-v1", 1, ranks=4, reward=watch, autoreset_mode=mode)
    envs.reset(options={"board": ONE_FROM_WON})
    assert envs.step([5])[1] == pytest.approx(6 + 1 / 12)
    (step,) = seen
    assert_same(step.cards[0], Game.from_text(ONE_FROM_WON).cards)
    assert_same(step.next_cards[0], Game.from_text(WON).cards)
    assert (step.actions, step.terminated, step.won) == (5, True, True)
    if mode != "SameStep":
        assert (envs.step([0])[1], len(seen)) == (0, 1)


def test_the_simulator_pays_as_the_env_does():
    simulator, cards = Simulator(RULES, partial(everything, scale=2)), positions(RULES)
    children = simulator.expand(cards)
    stepped = simulator.step(cards[children.parents], children.actions)
    assert_same(stepped.rewards, children.rewards)
    env = gym.make("Gaps-v0", rules=RULES, reward=everything)
    for parent, action, reward in zip(*children[:2], children.rewards[:50], strict=False):
        board = Game.from_cards(cards[parent], RULES).to_text()
        env.reset(options={"board": board, "redeals_left": int(cards[parent, -1])})
        assert 2 * env.step(action)[1] == reward
    won = Game.from_text(WON).cards[None]
    assert Simulator(Rules(ranks=4), everything).step(won, [0]).rewards == 0


def test_a_function_that_writes_to_its_step_changes_no_game():
    def scribble(step):
        step.cards[:] = step.next_cards[:] = step.won[:] = 1
        return step.rewards

    cards = Simulator(RULES).deal(range(5))
    assert_same(Simulator(RULES, scribble).expand(cards), Simulator(RULES).expand(cards))


@pytest.mark.parametrize(
    "answer", [None, 1.0, [[1], [2]], [1, 2, 3], [1, np.nan], [np.inf, 0], ["a", "b"], [[1], 2]]
)
def test_any_other_answer_is_refused_by_the_functions_name(answer):
    def mistaken(step, unused):
        return answer

    envs = gym.make_vec("Gaps-v1", 2, reward=partial(mistaken, unused=0))
    envs.reset(seed=0)
    with pytest.raises(InputError, match="the reward mistaken must return one finite number"):
        envs.step([0, 0])


@pytest.mark.parametrize("make", [partial(gym.make_vec, num_envs=1), gym.make])
@pytest.mark.parametrize("rules", [RULES, Rules()])
def test_a_games_return_is_the_same_with_forced_moves_skipped(make, rules):
    def played(deal, skip_forced):
        env = make("Gaps-v1", rules=rules, reward=everything, skip_forced=skip_forced)
        info = env.reset(options={"deal": deal})[1]
        total, steps, is_over = 0, 0, False
        while not is_over:
            _, reward, is_over, _, info = env.step(info["action_mask"].argmax(-1))
            total += np.sum(reward)
            steps += 1
        return total, steps

    skipped, whole = (
        np.array([played(deal, skips) for deal in range(10)]) for skips in (True, False)
    )
    assert skipped[:, 0] == pytest.approx(whole[:, 0], rel=1e-12)
    assert skipped[:, 1].sum() < whole[:, 1].sum()


def test_every_redeal_is_charged_also_in_a_step_of_many_moves():
    def charge(step):
        longest.append(len(step.actions))
        return -1.0 * (step.actions == step.rules.redeal_action)

    longest, rng = [], np.random.default_rng(0)
    envs = gym.make_vec("Gaps-v1", 2, reward=charge, skip_forced=True, autoreset_mode="Disabled")
    info, returns = envs.reset(seed=0)[1], 0
    for _ in range(300):
        _, rewards, *_, info = envs.step(legal_choices(info["action_mask"], rng))
        returns += rewards
    assert returns.tolist() == (info["redeals_left"] - 2).tolist() == [-2, -2]
    assert max(longest) > 4 * 2  # The first arrays were too short for these.


def test_a_function_may_keep_its_steps():
    def keep(step):
        kept.append((step, everything(step)))
        return step.rewards

    kept, env = [], gym.make("Gaps-v1", reward=keep)
    info = env.reset(seed=0)[1]
    for _ in range(10):
        info = env.step(info["action_mask"].argmax())[4]
    assert len(kept) == 10
    for step, as_it_was in kept:
        assert_same(everything(step), as_it_was)
