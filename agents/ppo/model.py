"""From settings and stored weights to networks and SB3 models."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from gaps_env.checks import InputError
from gaps_env.deals import hash_words

from ..networks.building import NetworkChoice, check_options, copy_weights, stored_network_class
from ..networks.devices import choose_device
from ..networks.storage import load_policy, save
from ..settings import Settings
from .algorithm import GapsPPO
from .optimizer import Soap
from .policy import GapsPolicy
from .vec_env import GapsVecEnv

_RECENT_GAMES = 2000  # in the live win rate


def make_env(settings: Settings) -> GapsVecEnv:
    return GapsVecEnv(
        settings.envs,
        rules=settings.rules,
        observation="cards",
        reward=settings.reward,
        gamma=settings.gamma,
        skip_forced=settings.skip_forced,
    )


def make_model(settings: Settings, network: type[nn.Module], env: Any = None) -> GapsPPO:
    native_env = make_env(settings) if env is None else None
    check_options(network, settings)
    model = GapsPPO(
        GapsPolicy,
        native_env or env,
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout_steps,
        batch_size=settings.batch_size,
        n_epochs=settings.epochs,
        gamma=settings.gamma,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        ent_coef=settings.entropy_weight,
        vf_coef=settings.value_weight,
        stats_window_size=_RECENT_GAMES,
        seed=hash_words("model", settings.seed) >> 32,
        device=choose_device(settings.device),
        policy_kwargs={
            "rules": settings.rules,
            "network": network,
            "network_options": settings.network_options,
            "optimizer_class": Soap if settings.optimizer == "soap" else torch.optim.Adam,
        },
    )
    model.settings = settings
    if native_env is not None:
        native_env.seed(settings.seed)  # SB3's seed has only 32 bits
    return model


def network_of(model: GapsPPO) -> nn.Module:
    return model.policy.get_submodule("network")


def restore_model(
    source: str | Path, env: Any = None, network: NetworkChoice | None = None, **changes: Any
) -> GapsPPO:
    stored = load_policy(source)
    settings = replace(stored.settings, device="auto").changed(changes)
    if env is not None:
        is_vector = isinstance(env, VecEnv)
        if not (is_vector or isinstance(env, gymnasium.Env)):
            raise InputError(
                "SB3 takes a single env or its own VecEnv, such as "
                f"gaps_agents.ppo.vec_env.GapsVecEnv, but not a {type(env).__name__}"
            )
        if not isinstance(env.observation_space, gymnasium.spaces.Box):
            raise InputError("the model takes plain observations, and asks the env for its masks")
        rules = env.get_attr("rules")[0] if is_vector else env.get_wrapper_attr("rules")
        settings = replace(settings, rules=rules, envs=env.num_envs if is_vector else 1)
    model = make_model(settings, stored_network_class(settings, network), env)
    copy_weights(stored, network_of(model), settings.rules)
    return model


def store_model(model: Any, path: Path) -> None:
    if not isinstance(getattr(model, "settings", None), Settings):
        raise InputError("save_model takes a model that load_model made")
    save(path, model.settings, {}, network=network_of(model).state_dict())
