"""The policy that is scored is the one that was given."""

import random
import warnings

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from gaps_agents import as_agent, benchmark, evaluate, load, load_model
from gaps_agents.ppo.vec_env import GapsVecEnv
from gaps_env import Game, MaskInObservation, Simulator

ID = "GapsFeatures-v0"
MODELS = {
    "ours": lambda envs: load_model("ppo", envs=2),
    "maskable": lambda envs: MaskablePPO("MlpPolicy", envs),
    "recurrent": lambda envs: RecurrentPPO("MlpLstmPolicy", envs),
    "dqn": lambda envs: DQN("MlpPolicy", envs, buffer_size=20_000),
}
pytestmark = pytest.mark.slow


def first_legal(observations, masks):
    return masks.argmax(1)


def generators(model):
    states = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    return *states, torch.get_rng_state().tolist(), model.action_space.np_random.bit_generator.state


@pytest.mark.parametrize("kind", MODELS)
def test_samples_follow_the_seed_alone_and_leave_the_callers_generators(kind):
    model = MODELS[kind](GapsVecEnv(2, ID))
    model.exploration_rate = 0.5
    env = "Gaps-v1" if kind == "ours" else ID
    agent, before = as_agent(model, env, deterministic=False), generators(model)

    def lines(agent, **more):
        return evaluate(agent, 4, max_steps=25, keep_actions=True, **more).actions

    assert lines(agent) == lines(agent, batch_size=3) != lines(agent, seed=1)
    assert lines(agent) != lines(as_agent(model, env))
    assert generators(model) == before
    assert lines(cloudpickle.loads(cloudpickle.dumps(agent))) == lines(agent)


def test_samples_come_with_the_policys_probabilities():
    agent, game = as_agent(load_model("ppo", envs=2), "Gaps-v1", deterministic=False), Game.deal(0)
    chances = load("ppo").explain(game)[0]
    first = [line[0] for line in evaluate(agent, deals=[0], max_steps=1, keep_actions=True).actions]
    for seed in range(300):
        agent.reset(seed)
        first.append(agent.act(game))
    shares = {action: first.count(action) / len(first) for action in chances}
    assert shares == pytest.approx(chances, abs=0.08)


def test_only_what_predicts_travels():
    model = MODELS["dqn"](GapsVecEnv(2, ID))
    weights = sum(4 * one.numel() for one in model.policy.parameters())
    assert len(cloudpickle.dumps(as_agent(model, ID))) < 1.5 * weights
    assert None not in (model.replay_buffer, model.env, model.policy.optimizer)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_that_lost_its_normaliser_is_refused(algorithm, tmp_path):
    options = {"n_steps": 16, "n_epochs": 1} if algorithm is PPO else {"buffer_size": 100}
    plain, normalised = GapsVecEnv(4, ID), VecNormalize(GapsVecEnv(4, ID, seed=0, ranks=5))
    for name, envs in (("plain", plain), ("normalised", normalised)):
        algorithm("MlpPolicy", envs, seed=0, **options).learn(64).save(tmp_path / name)
    with pytest.raises(ValueError, match=r"VecNormalize\.load"):
        as_agent(algorithm.load(tmp_path / "normalised"), ID)
    with warnings.catch_warnings(action="error"):
        as_agent(algorithm.load(tmp_path / "plain"), ID)
        as_agent(algorithm.load(tmp_path / "normalised", env=normalised), ID)


def test_a_mask_in_the_observation_may_have_any_name_and_stacked_frames_are_named():
    env = MaskInObservation(gym.make("Gaps-v1", ranks=5), "z", "a", np.float32)
    model = MaskablePPO("MultiInputPolicy", env, seed=0)
    seen, info = env.reset(options={"deal": 0})
    expected = model.predict(seen, deterministic=True, action_masks=info["action_mask"])[0]
    played = evaluate(as_agent(model, "Gaps-v1", ranks=5), 1, keep_actions=True).actions
    assert played[0][0] == expected
    with pytest.raises(ValueError, match="stack 4 frames, as behind VecFrameStack"):
        as_agent(PPO("MlpPolicy", VecFrameStack(GapsVecEnv(2, ID), 4)), ID)


@pytest.mark.parametrize("name", ["deals", "starts", "max_episode_steps"])
def test_an_envs_own_games_are_set_aside_with_a_warning(name):
    value = {"deals": "validation", "starts": Simulator().deal([9]), "max_episode_steps": 2}[name]
    with pytest.warns(UserWarning, match=f"sets aside {name}"):
        agent = as_agent(first_legal, "Gaps-v1", render_mode="ansi", **{name: value})
    games = evaluate(agent, 2).games
    assert (games["deal"].tolist(), games["truncated"].any()) == ([0, 1], False)


def test_a_policy_of_any_size_plays_the_whole_benchmark():
    methods = {size: as_agent(first_legal, "Gaps-v1", any_size=size) for size in (False, True)}
    report = benchmark(methods, 2)
    statuses = [[cell["status"] for cell in one["results"].values()] for one in report["methods"]]
    assert statuses == [["cannot play"] * 3 + ["finished"] * 2, ["finished"] * 5]


def test_a_finished_game_is_worth_nothing_more():
    won = "\n".join(" ".join(rank + suit for rank in "23456789TJQK") + " --" for suit in "CDHS")
    lost = Game.from_text(won.replace("2C 3C", "3C 2C"), redeals_left=0)
    cards = np.array([Game.from_text(won).cards, lost.cards, Game.deal(0).cards])
    values = load("ppo").policy_and_value(cards)[1]
    assert (lost.over, values[0], values[1], values[2] > 0.5) == (True, 0, 0, True)


@pytest.mark.parametrize("env", ["Gaps-v1", ID])
def test_a_model_from_behind_gymnasiums_normalisation_is_refused(env):
    model = PPO("MlpPolicy", gym.wrappers.NormalizeObservation(gym.make(env)))
    with pytest.raises(ValueError, match="NormalizeObservation"):
        as_agent(model, env)
