"""From settings and stored weights to networks and SB3 models."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from gaps_env import InputError
from gaps_env.deals import deals_as_text, hash_words
from gaps_env.ids import id_of
from gaps_env.rules import RULE_NAMES

from ..core.code import REWARDS, find_code
from ..core.naming import Spec, keywords_of
from ..networks.building import NetworkChoice, build_network, copy_weights, stored_network
from ..networks.devices import choose_device, seeded
from ..networks.soap import OPTIMIZERS
from ..networks.storage import Stored, save
from ..settings import RECORDED, PPOSettings, Settings
from .algorithm import GapsPPO, options_of_env, require_same_rules
from .policy import GapsPolicy
from .vec_env import GapsVecEnv

_FOR_RUNS_ONLY = (
    *RECORDED,
    "minutes",
    "steps",
    "processes",
    "init_from",
    "validations",
    "validation_games",
    "test_games",
    "checkpoint_seconds",
    "threads",
    "algorithm",
    "beam",
    "beam_reward",
    "logit_weight",
)


def model_of(
    stored: Stored,
    env: Any = None,
    network: NetworkChoice | None = None,
    reward: Any = None,
    **changes: Any,
) -> GapsPPO:
    """With a `seed`, SB3 seeds the env, and the generators of Python, NumPy and torch."""
    keywords = keywords_of("network", changes)
    changes = {name: value for name, value in changes.items() if not name.startswith("network.")}
    unused = [name for name in _FOR_RUNS_ONLY if name in changes]
    if unused:
        raise InputError(f"a model takes no {', '.join(unused)}; gaps_agents.train does")
    usual = vars(PPOSettings())
    kept = {name: value for name, value in stored.settings.by_name().items() if name in usual}
    of_sb3 = {"algorithm": "ppo", "device": "cpu", "logit_weight": 0.0}
    settings = PPOSettings().changed(kept | of_sb3 | changes)
    if reward is not None:
        chosen = find_code("reward", reward, REWARDS, settings.reward)
        changes["reward"] = chosen.text
        settings = settings.changed({"reward": chosen.text})
        reward = chosen.bound
    is_native = env is None
    if is_native:
        env = _native_env(settings, reward)
    else:
        settings = _fitted_to(env, settings, changes)
    code = stored_network(settings, network, keywords)
    stored_name = Spec.parse(settings.network).name
    settings = settings.changed({"network": code._replace(name=stored_name).text})
    with seeded(0):
        build_network(code, settings, settings.rules)  # it refuses what does not fit
    with nullcontext() if "seed" in changes else seeded(0):
        model = GapsPPO(
            GapsPolicy,
            env,
            learning_rate=settings.learning_rate,
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy_weight,
            vf_coef=settings.value_weight,
            stats_window_size=2000,
            seed=hash_words("model", settings.seed) >> 32 if "seed" in changes else None,
            device=choose_device(settings.device),
            policy_kwargs={
                "rules": settings.rules,
                "network": code.function,
                "network_options": code.keywords | settings.network_options,
                "optimizer_class": OPTIMIZERS[settings.optimizer],
            },
        )
    model.settings = settings
    model.parents = stored.lineage
    if is_native:
        env.seed(settings.seed)  # SB3's seed has only 32 bits
    copy_weights(stored, network_of(model), settings.rules)
    return model


def network_of(model: GapsPPO) -> nn.Module:
    return model.policy.get_submodule("network")


def _native_env(settings: PPOSettings, reward: Any) -> GapsVecEnv:
    """A model can predict without the code of its reward, but it must not learn so."""
    return GapsVecEnv(
        settings.envs,
        settings.env,
        rules=settings.rules,
        deals=settings.deals,
        shuffle_deals=True,
        observation="cards",
        reward=reward or REWARDS.get(settings.reward) or partial(_refuse, settings.reward),
        gamma=settings.gamma,
        skip_forced=settings.skip_forced,
    )


def _refuse(reward: str, step: object) -> NoReturn:
    raise InputError(
        f"this run has the reward {reward}. Loading never imports code, so give load_model that "
        "reward, or an env"
    )


def _fitted_to(env: Any, settings: PPOSettings, changes: dict[str, Any]) -> PPOSettings:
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
        "reward": find_code("reward", options.reward, REWARDS).text,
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
    save(
        path,
        model.settings,
        {"parents": getattr(model, "parents", [])},
        network=network_of(model).state_dict(),
    )
