"""`as_agent`, and the other ways into and out of our networks."""

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize
from support import BOARD, assert_same

from gaps_agents import Turns, as_agent, evaluate, load, load_model, save_model
from gaps_agents.evaluation.dataset import write_dataset
from gaps_agents.networks.chains import ChainNetwork
from gaps_agents.ppo.vec_env import GapsVecEnv
from gaps_env import ENV_IDS, Game, MaskInObservation, Rules, Simulator


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(1)


def played_in(env, deal, choose):
    """The history of a game in the env itself."""
    (obs, info), done = env.reset(options={"deal": deal}), False
    while not done:
        obs, _, terminated, truncated, info = env.step(choose(obs, info["action_mask"]))
        done = terminated or truncated
    return list(env.unwrapped.game.history)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Gaps-v1", "GapsFeatures-v0", "GapsPuzzle-5-v0"])
@pytest.mark.parametrize("elsewhere", [None, "Gaps-v0"])
def test_a_policy_gets_what_its_env_would_give_it(name, elsewhere):
    seen = []

    def spy(observations, masks):
        seen.append((observations[0], masks[0]))
        return last_legal(observations, masks)

    env, agent = gym.make(name), as_agent(spy, name)
    for deal in range(1, 6):
        results = evaluate(
            agent, deals=[deal], env=elsewhere, rules=env.unwrapped.rules, keep_actions=True
        )
        ours, seen[:] = seen[:], []
        assert results.actions[0] == played_in(
            env, deal, lambda *one: spy(*(x[None] for x in one))[0]
        )
        assert_same(ours, seen[: len(ours)])
        seen.clear()


def test_it_stops_its_own_loops_one_game_at_a_time_too():
    agent = as_agent(last_legal, "GapsFeatures-v0")  # the last slots hold the shuttles
    lines = evaluate(agent, 6, keep_actions=True).actions
    for deal, line in enumerate(lines):
        game = Game.deal(deal)
        agent.reset()
        while not game.over:
            assert agent.act(game) == agent.act(game.copy(seed=1))
            game.play(agent.act(game))
        assert list(game.history) == line
    assert evaluate(as_agent(last_legal, "Gaps-v0"), 50, max_steps=400).games["truncated"].any()


def test_its_env_and_keywords_are_the_defaults_of_an_evaluation():
    results = evaluate(as_agent(last_legal, "gaps_env:Gaps-v1", ranks=7), 5)
    assert (results.env, results.rules) == ("Gaps-v1", Rules(ranks=7))
    with pytest.raises(ValueError, match="ranks=7, not 13"):
        evaluate(as_agent(last_legal, "Gaps-v1", ranks=7), 5, env="Gaps-v1")


def test_every_slot_plays_a_legal_move_and_every_legal_move_has_a_slot():
    rules = Rules(ranks=5, redeal_anytime=True)
    envs, rng = (
        gym.make_vec("GapsFeatures-v0", 40, rules=rules, illegal="raise"),
        np.random.default_rng(0),
    )
    info, most = envs.reset(seed=0)[1], 0
    for _ in range(40):
        for index, mask in enumerate(info["action_mask"]):
            game = envs.game(index)
            actions, legal = np.array(game.slot_actions), np.flatnonzero(game.mask).tolist()
            assert sorted(actions[mask != 0]) == sorted(set(actions)) == legal
            most = max(most, len(legal))
        *_, info = envs.step(rng.integers(17, size=40))
        assert not info["illegal_action"].any()
    assert most > 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "policy", "name", "wrap"),
    [
        (MaskablePPO, "MlpPolicy", "Gaps-v1", lambda env: env),
        (MaskablePPO, "MultiInputPolicy", "Gaps-v1", MaskInObservation),
        (DQN, "MlpPolicy", "GapsFeatures-v0", lambda env: env),
        (RecurrentPPO, "MlpLstmPolicy", "GapsFeatures-v0", lambda env: env),
    ],
)
def test_an_sb3_model_plays_as_it_does_in_its_env(algorithm, policy, name, wrap):
    env = wrap(gym.make(name, ranks=6))
    model = algorithm(policy, env, seed=0, **({"buffer_size": 1} if algorithm is DQN else {}))
    lines = evaluate(as_agent(model, name, ranks=6), 4, keep_actions=True).actions
    for deal, line in enumerate(lines):
        memory = [None]

        def choose(obs, mask, memory=memory):
            masks = {"action_masks": mask} if algorithm is MaskablePPO else {}
            action, memory[0] = model.predict(obs, memory[0], deterministic=True, **masks)
            return action

        assert played_in(env, deal, choose) == line


def test_a_models_normalisation_is_applied():
    envs = VecNormalize(GapsVecEnv(8, "GapsFeatures-v0", seed=0))
    model = PPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0).learn(128)
    line = evaluate(as_agent(model, "GapsFeatures-v0"), 1, keep_actions=True).actions[0]
    assert line == played_in(
        gym.make("GapsFeatures-v0"),
        0,
        lambda obs, _: model.predict(envs.normalize_obs(obs), deterministic=True)[0],
    )
    with pytest.raises(ValueError, match="id and keywords that it was trained with"):
        as_agent(model, "Gaps-v1")


@pytest.mark.slow
def test_bare_predict_finishes_its_games_in_gaps_v1():
    results = evaluate(
        as_agent(load_model("ppo"), "Gaps-v1", observation="cards"), 600, deals="validation"
    )
    assert results.win_rate > 0.4
    assert not results.games["truncated"].any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random", "greedy", "ppo"])
def test_our_agents_keep_to_the_mask_of_gaps_v1(name):
    games = evaluate(load(name), 300, env="Gaps-v1").games
    assert not games["illegal_actions"].any()


def test_a_policys_games_make_a_dataset_in_its_own_env(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    agent = as_agent(last_legal, "GapsFeatures-v0")
    dataset = write_dataset("mine-v0", evaluate(agent, 3, max_steps=30, keep_actions=True), "mine")
    assert dataset.recover_environment().spec.id == "GapsFeatures-v0"
    for episode in dataset:
        assert (
            episode.actions.tolist()
            == last_legal(None, episode.observations["action_mask"][:-1]).tolist()
        )
        assert episode.truncations.tolist() == [False] * 29 + [True]


def test_minaris_collector_can_walk_a_list_of_deals(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gym.make("Gaps-v1", deals=[5, 6, 7]))
    assert [env.reset(options={"minari_autoseed": False})[1]["deal"] for _ in range(3)] == [5, 6, 7]


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda: as_agent("greedy", "Gaps-v1"), "SB3 model or a function"),
        (lambda: as_agent(last_legal, "Gaps-v9"), next(iter(ENV_IDS))),
        (lambda: evaluate(as_agent(lambda *_: 0, "Gaps-v1"), 3), "shape"),
        (lambda: evaluate(as_agent(lambda *_: [17], "GapsFeatures-v0"), 1), "0 to 16"),
        (lambda: load("ppo").policy_and_value(Game.deal(0).cards), "shape"),
    ],
)
def test_mistakes_are_named(mistake, reason):
    with pytest.raises(ValueError, match=reason):
        mistake()


def test_policy_and_value_is_explain_on_batches():
    agent, game = load("ppo"), Game.from_text(BOARD)
    chances, values = agent.policy_and_value(np.vstack([Simulator().deal(range(600)), game.cards]))
    expected, value = agent.explain(game)
    assert chances[-1, list(expected)] == pytest.approx(list(expected.values()), abs=1e-5)
    assert values[-1] == pytest.approx(value, abs=1e-5)
    assert chances.sum(1) == pytest.approx(1)
    assert agent.act_batch(Turns.of(game)) == chances[-1].argmax()


class Mine(torch.nn.Module):
    def __init__(self, rules, width=4):
        super().__init__()
        self.embed = torch.nn.Embedding(49, width)
        self.head = torch.nn.Linear(width * (4 * rules.ranks + 1), rules.num_actions + 1)

    def forward(self, cards):
        out = self.head(self.embed(cards.long()).flatten(1))
        return out[:, 1:], out[:, 0]


def test_a_bare_network_is_saved_with_what_rebuilds_it(tmp_path):
    rules, path = Rules(ranks=6), tmp_path / "weights"
    cards = Simulator(rules).deal(range(5))
    for network, sizes, choice in (
        (ChainNetwork(rules, width=8), {}, {}),
        (Mine(rules, width=7), {"rules": rules, "width": 7}, {"network": Mine}),
    ):
        save_model(network, path, **sizes)
        values = load(path, **choice).policy_and_value(cards)[1]
        assert values == pytest.approx(network(torch.from_numpy(cards))[1].tolist(), abs=1e-5)
        assert (
            not evaluate(load(path, beam=2, **choice), 5, rules=rules)
            .games["illegal_actions"]
            .any()
        )
    with pytest.raises(ValueError, match="the rules and every keyword"):
        save_model(network, path)
