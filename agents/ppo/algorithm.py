"""`MaskablePPO`, as `load_model` makes it."""

from typing import Any, Self

from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

from gaps_env import InputError
from gaps_env.options import EnvOptions

from ..settings import Settings


class GapsPPO(MaskablePPO):
    """It refuses an env that its network was not built for."""

    settings: Settings
    parents: list[dict[str, Any]]

    @classmethod
    def load(cls, path: Any, env: Any = None, *arguments: Any, **keywords: Any) -> Self:
        model = super().load(path, env, *arguments, **keywords)
        if env is not None and hasattr(model, "settings"):
            require_same_rules(model.settings, env)
        return model

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        if hasattr(self, "settings"):
            require_same_rules(self.settings, env)
            if (getattr(env, "num_envs", 1), env.observation_space) != (
                self.n_envs,
                self.observation_space,
            ):
                raise InputError(
                    f"the model was built for {self.n_envs} envs with observations of the shape "
                    f"{self.observation_space.shape}; load_model(source, env) builds one that fits"
                )
        super().set_env(env, force_reset)


def options_of_env(env: Any) -> EnvOptions:
    return (
        env.get_attr("options")[0] if isinstance(env, VecEnv) else env.get_wrapper_attr("options")
    )


def require_same_rules(settings: Settings, env: Any) -> None:
    if differences := options_of_env(env).rules.differences(settings.rules):
        raise InputError(
            f"the env has {differences}, which the model was not built for; "
            "load_model(source, env) builds one that fits"
        )
