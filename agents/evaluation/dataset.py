"""An agent's games as a Minari dataset."""

import shutil
import warnings
from collections.abc import Callable
from itertools import islice
from typing import Any

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.storage import get_dataset_path

from gaps_env import MaskInObservation
from gaps_env.checks import InputError

from .play import Results

_EPISODES_PER_WRITE = 500


def require_free_id(dataset_id: str) -> None:
    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"a dataset's id looks like gaps/greedy-v0, not {dataset_id!r}") from None
    if get_dataset_path(dataset_id).exists():
        raise InputError(f"the dataset {dataset_id} exists; choose another --id")


def write_dataset(
    dataset_id: str,
    results: Results,
    agent_name: str,
    on_progress: Callable[[int], None] = lambda done: None,
    **env_keywords: Any,
) -> minari.MinariDataset:
    """Replay evaluated games in `Gaps-v0`, with the mask in each observation, and store them."""
    require_free_id(dataset_id)
    if results.actions is None:
        raise InputError("these results hold no actions; evaluate with keep_actions=True")
    if results.games["illegal_actions"].any():
        raise InputError(f"{agent_name} chose illegal actions, so its games make no dataset")
    env = MaskInObservation(gymnasium.make("Gaps-v0", **vars(results.rules), **env_keywords))
    deals = results.games["deal"].tolist()
    episodes = (_episode(env, *game) for game in zip(deals, results.actions, strict=True))
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="minari")  # asks for an author and a link
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                [],
                env=env,
                algorithm_name=agent_name,
                description=f"{len(deals):,} games of Gaps, {results.wins:,} of them won",
            )
        while chunk := list(islice(episodes, _EPISODES_PER_WRITE)):
            dataset.update_dataset_from_buffer(chunk)
            on_progress(len(chunk))
    except BaseException:
        shutil.rmtree(get_dataset_path(dataset_id), ignore_errors=True)  # leave no half of one
        raise
    return minari.load_dataset(dataset_id)


def _episode(env: gymnasium.Env, deal: int, actions: list[int]) -> EpisodeBuffer:
    first, _ = env.reset(options={"deal": deal})
    # A game that is over at the deal still takes one step to say so.
    actions = actions or [env.get_wrapper_attr("rules").redeal_action]
    observations, rewards, terminations, truncations, _ = zip(*map(env.step, actions), strict=True)
    return EpisodeBuffer(
        options={"deal": deal},
        observations={
            key: np.array([seen[key] for seen in (first, *observations)]) for key in first
        },
        actions=actions,
        rewards=list(rewards),
        terminations=list(terminations),
        truncations=list(truncations),
        infos={},
    )
