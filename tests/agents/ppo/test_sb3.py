"""Stable-Baselines3 on our envs."""

import copy
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from support import assert_same, legal_choices

import gaps_agents
from gaps_agents.ppo.vec_env import GapsVecEnv
from gaps_env import ENV_IDS, Game, InputError, MaskInObservation, Rules
from gaps_env.batching.positions import describe

make_strict = partial(gym.make, "gaps_env:Gaps-v0", ranks=5, illegal="raise")


@pytest.mark.parametrize("observation", ["planes", "cards"])
@pytest.mark.parametrize("reward", ["locked", "potential", "sparse"])
def test_sb3s_checker_passes(observation, reward):
    env = gym.make("Gaps-v0", observation=observation, reward=reward)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if observation == "planes" else "error")
        check_env(env)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        make_strict,
        lambda: DummyVecEnv([make_strict] * 2),
        lambda: GapsVecEnv(2, ranks=5, illegal="raise"),
        *(partial(SubprocVecEnv, [make_strict], how) for how in ("fork", "forkserver", "spawn")),
    ],
    ids=["make", "dummy", "native", "fork", "forkserver", "spawn"],
)
def test_stock_maskable_ppo_gets_its_masks(make):
    env = make()  # an illegal action would raise
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)
    env.close()
    assert model.ep_success_buffer


def test_the_adapter_reports_endings_as_dummy_vec_env_does():
    options = {"ranks": 5, "max_episode_steps": 25, "deals": range(9)}
    ours, theirs = GapsVecEnv(1, **options), DummyVecEnv([lambda: gym.make("Gaps-v0", **options)])
    assert_same(ours.reset(), theirs.reset())
    rng, kept, total, time_outs = np.random.default_rng(0), [], [0, 0], set()
    for _ in range(400):
        actions = legal_choices(ours.action_masks(), rng)
        step, expected = ours.step(actions), theirs.step(actions)
        assert_same(step[:3], expected[:3])
        kept.append((step, copy.deepcopy(step)))
        total = [total[0] + step[1][0], total[1] + 1]
        if step[2][0]:
            info = step[3][0]
            assert_same({key: info[key] for key in expected[3][0]}, expected[3][0])
            assert [info["episode"]["r"], info["episode"]["l"]] == pytest.approx(total, abs=1e-5)
            time_outs.add(info["TimeLimit.truncated"])
            total = [0, 0]
    assert time_outs == {True, False}
    for returned, as_it_was in kept:
        assert_same(returned, as_it_was)


def test_runs_with_different_seeds_share_no_deals():
    def deals(seed):
        env = gaps_agents.load_model(seed=seed, envs=512).env
        env.reset()
        return set(env._batch.report().deals)

    assert deals(0) == deals(0)
    assert len(deals(0) | deals(1) | deals(2)) == 3 * 512


def test_skipping_forced_moves_loses_no_reward():
    env, rng = GapsVecEnv(20, seed=0, skip_forced=True, ranks=6), np.random.default_rng(0)
    env.reset()
    at_start = env._batch.report().locked
    for _ in range(100):
        _, _, dones, infos = env.step(legal_choices(env.action_masks(), rng))
        assert (env.action_masks()[~dones].sum(1) > 1).all()
        for index in np.flatnonzero(dones):
            info = infos[index]
            gain = (info["locked"] - at_start[index]) / 20 + info["is_success"]
            assert info["episode"]["r"] == pytest.approx(gain)
        at_start[dones] = env._batch.report().locked[dones]


def test_a_run_comes_back_as_an_sb3_model(tmp_path):
    model, agent, env = gaps_agents.load_model("ppo"), gaps_agents.load("ppo"), gym.make("Gaps-v0")
    assert isinstance(model, MaskablePPO)
    model.save(tmp_path / "model")
    reloaded = MaskablePPO.load(tmp_path / "model")
    for deal in range(5):
        obs, info = env.reset(options={"deal": deal})
        for one in (model, reloaded):
            action, _ = one.predict(obs, action_masks=info["action_mask"], deterministic=True)
            agent.reset()
            assert action == agent.act(env.unwrapped.game)
    with pytest.warns(UserWarning, match="now used with ranks=5"):
        tuned = gaps_agents.load_model("ppo", make_strict(), batch_size=32)
    before = copy.deepcopy(tuned.policy.state_dict())
    after = tuned.learn(32).policy.state_dict()
    assert not all(torch.equal(before[key], after[key]) for key in before)


@pytest.mark.slow
def test_a_fine_tuned_model_becomes_an_agent(tmp_path):
    model, path = gaps_agents.load_model(envs=8, batch_size=64).learn(1), tmp_path / "tuned"
    gaps_agents.save_model(model, path)
    again = gaps_agents.load_model(path).policy.state_dict()
    torch.testing.assert_close(again, model.policy.state_dict(), atol=0, rtol=0)
    assert gaps_agents.evaluate(gaps_agents.load(path), 50).wins > 0


def test_an_env_that_a_model_cannot_use_is_refused():
    with pytest.raises(ValueError, match="GapsVecEnv"):
        gaps_agents.load_model("ppo", gym.make_vec("Gaps-v0", num_envs=2))
    with pytest.raises(ValueError, match="plain observations"):
        gaps_agents.load_model("ppo", MaskInObservation(gym.make("Gaps-v0")))


def test_features_ignore_the_names_of_suits_and_refuse_impossible_boards():
    cards = gym.make_vec("Gaps-v0", num_envs=50, observation="cards").reset(seed=0)[0]
    relabelled = np.where(cards < 48, (cards + 12) % 48, cards)
    relabelled[:, -1] = cards[:, -1]
    for ours, theirs in zip(
        describe(cards, Rules())[:2], describe(relabelled, Rules()), strict=False
    ):
        np.testing.assert_allclose(np.sort(ours, 0), np.sort(theirs, 0), atol=1e-5)
    cards[7, 0] = 200
    with pytest.raises(ValueError, match="observation 7"):
        describe(cards, Rules())


@pytest.mark.slow
@pytest.mark.parametrize("name", ENV_IDS)
def test_every_id_works_in_the_adapter(name):
    ours, theirs = (
        GapsVecEnv(1, name, deals=range(9)),
        DummyVecEnv([lambda: gym.make(name, deals=range(9))]),
    )
    assert_same(ours.reset(), theirs.reset())
    rng = np.random.default_rng(0)
    for _ in range(200):
        actions = legal_choices(ours.action_masks(), rng)
        assert_same(ours.step(actions)[:3], theirs.step(actions)[:3])
        assert_same(ours.reset_infos, theirs.reset_infos)


def test_the_adapter_renders_text_and_skips_no_deal_for_an_option():
    envs = GapsVecEnv(1, deals=[5, 6, 7], render_mode="ansi")
    envs.set_options({"deal": 99})
    assert [(envs.reset(), envs.reset_infos[0]["deal"])[1] for _ in range(3)] == [99, 5, 6]
    envs.render()
    assert envs.env_method("render") == [str(Game.deal(6))]


def test_loading_a_model_leaves_the_users_seeds_alone():
    torch.manual_seed(5)
    state = torch.get_rng_state()
    for seed in (1, 2):
        model = gaps_agents.load_model("ppo", GapsVecEnv(4, seed=seed))
        assert_same(model.env.reset(), GapsVecEnv(4, seed=seed).reset())
    assert torch.get_rng_state().equal(state)


def test_no_setting_is_dropped_in_silence(tmp_path):
    model = gaps_agents.load_model("ppo", GapsVecEnv(4, "Gaps-v1", reward="sparse"))
    assert (model.settings.env, model.settings.reward) == ("Gaps-v1", "sparse")
    with pytest.raises(ValueError, match="fixed_suits=True"):
        model.set_env(GapsVecEnv(4, fixed_suits=True))
    model.save(tmp_path / "zip")
    with pytest.raises(ValueError, match="fixed_suits=True"):
        gaps_agents.save_model(
            MaskablePPO.load(tmp_path / "zip", GapsVecEnv(4, fixed_suits=True)), tmp_path / "a"
        )
    with pytest.raises(ValueError, match="fixed_suits=True"):
        type(model).load(tmp_path / "zip", env=GapsVecEnv(4, fixed_suits=True))
    assert type(model).load(tmp_path / "zip", env=GapsVecEnv(2)).n_envs == 2
    for other in (GapsVecEnv(5, "Gaps-v1"), GapsVecEnv(4, observation="cards")):
        with pytest.raises(InputError, match=r"^[^\n]*load_model\(source, env\)[^\n]*$"):
            model.set_env(other)
    with pytest.raises(ValueError, match=r"it is a zip.*as_agent"):
        gaps_agents.load(tmp_path / "zip.zip")
    with pytest.raises(ValueError, match="ranks=7 contradicts"):
        gaps_agents.load_model("ppo", GapsVecEnv(4), ranks=7)
    with pytest.raises(InputError, match="takes no steps"):
        gaps_agents.load_model("ppo", steps=5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_are_refused(gaps, value):
    model = gaps_agents.load_model("ppo", envs=2)
    model.policy.network.move_head.bias.data.fill_(value)
    gaps_agents.save_model(model, "bad.safetensors")
    assert gaps("evaluate bad.safetensors").fails_with("not finite")
    assert gaps("train --init-from bad.safetensors").fails_with("not finite")
    with pytest.raises(InputError, match="not finite"):
        gaps_agents.load_model("bad.safetensors")


def test_observations_of_the_wrong_form_are_refused():
    model, planes = gaps_agents.load_model("ppo"), gym.make("Gaps-v0").reset(seed=0)[0]
    for wrong in (
        planes.swapaxes(1, 2),
        planes.swapaxes(1, 2).reshape(planes.shape),
        planes.ravel(),
        planes / 2,
    ):
        with pytest.raises(ValueError, match="observation"):
            model.predict(wrong)
    with pytest.raises(ValueError, match="norm_obs=False"):
        gaps_agents.load_model("ppo", VecNormalize(GapsVecEnv(2))).learn(1)


def test_the_mask_wins_against_any_logit():
    model, (obs, info) = gaps_agents.load_model("ppo"), gym.make("Gaps-v0").reset(seed=0)
    model.policy.network.move_head.bias.data.fill_(-1e12)
    for deterministic in (True, False):
        assert info["action_mask"][
            model.predict(obs, action_masks=info["action_mask"], deterministic=deterministic)[0]
        ]


def test_the_adapter_pays_a_reward_function():
    envs = GapsVecEnv(3, seed=0, reward=lambda step: step.actions)
    envs.reset()
    actions = envs.action_masks().argmax(1)
    assert envs.step(actions)[1].tolist() == actions.tolist()


def test_the_adapters_seed_picks_the_place_in_a_set_of_deals():
    def first_deal(seed):
        envs = GapsVecEnv(2, deals="test", seed=seed)
        envs.reset()
        return envs.reset_infos[0]["deal"]

    assert first_deal(None) == first_deal(0) == 0
    assert first_deal(1) == gym.make("Gaps-v1", deals="test").reset(seed=1)[1]["deal"] > 1000
