"""From settings and stored weights to networks and SB3 models."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import torch
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from gaps_env.checks import InputError
from gaps_env.deals import deals_as_text, hash_words
from gaps_env.ids import id_of
from gaps_env.rules import RULE_NAMES

from ..networks.building import (
    NetworkChoice,
    check_options,
    copy_weights,
    stored_network_class,
)
from ..networks.devices import choose_device
from ..networks.soap import Soap
from ..networks.storage import load_policy, save
from ..settings import Settings
from .algorithm import GapsPPO, options_of_env, require_same_rules
from .policy import GapsPolicy
from .update import env_keywords
from .vec_env import GapsVecEnv

RECENT_GAMES = 2000  # in the live win rate
_FOR_RUNS_ONLY = (
    "minutes",
    "steps",
    "init_from",
    "validations",
    "validation_games",
    "test_games",
    "checkpoint_seconds",
    "threads",
    "algorithm",
    "teacher",
    "teacher_width",
    "teacher_doubt",
    "puzzle_share",
    "beam",
)


def make_env(settings: Settings) -> GapsVecEnv:
    return GapsVecEnv(settings.envs, settings.env, **env_keywords(settings))


def make_model(
    settings: Settings, network: type[nn.Module], env: Any = None, seeds_all: bool = True
) -> GapsPPO:
    """With `seeds_all`, SB3 seeds the env, and the generators of Python, NumPy and torch."""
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
        stats_window_size=RECENT_GAMES,
        seed=hash_words("model", settings.seed) >> 32 if seeds_all else None,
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
    settings = replace(stored.settings, algorithm="ppo", device="auto", threads=1).changed(changes)
    if unused := [name for name in _FOR_RUNS_ONLY if name in changes]:
        warnings.warn(
            f"a model ignores {', '.join(unused)}; gaps_agents.train takes them", stacklevel=3
        )
    if env is not None:
        settings = _fitted_to(env, settings, changes)
    seeds_all = "seed" in changes
    with torch.random.fork_rng([], enabled=not seeds_all):  # the caller's seeds stand
        model = make_model(settings, stored_network_class(settings, network), env, seeds_all)
    copy_weights(stored, network_of(model), settings.rules)
    return model


def _fitted_to(env: Any, settings: Settings, changes: dict[str, Any]) -> Settings:
    """The settings, with what the env decides. Changes that it contradicts are refused."""
    if not isinstance(env, VecEnv | gymnasium.Env):
        raise InputError(
            "SB3 takes a single env or its own VecEnv, such as "
            f"gaps_agents.ppo.vec_env.GapsVecEnv, but not a {type(env).__name__}"
        )
    options = options_of_env(env)
    if (
        not isinstance(env.observation_space, gymnasium.spaces.Box)
        or options.observation == "features"
    ):
        raise InputError(
            "the model takes plain observations, planes or cards, and asks the env for its masks"
        )
    decided = vars(options.rules) | {
        "rules": options.rules,
        "env": id_of(options),
        "deals": options.deals
        if isinstance(options.deals, str)
        else deals_as_text(options.numbers or []),
        "envs": getattr(env, "num_envs", 1),
        "reward": options.reward,
        "skip_forced": options.skip_forced,
    }
    for name in decided.keys() & changes.keys():
        if getattr(settings.rules if name in RULE_NAMES else settings, name) != decided[name]:
            raise InputError(f"{name}={changes[name]!r} contradicts the env; set it there")
    return settings.changed(decided)


def store_model(model: Any, path: Path) -> None:
    if not isinstance(getattr(model, "settings", None), Settings):
        raise InputError(
            "save_model takes a network, or a model that load_model made; as_agent takes any model"
        )
    if model.env is not None:
        require_same_rules(model.settings, model.env)
    save(path, model.settings, {}, network=network_of(model).state_dict())
