"""An agent's games as a Minari dataset."""

import shutil
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.storage import get_dataset_path

from gaps_env import InputError, MaskInObservation
from gaps_env.options import STEP_LIMIT

from .results import Results

_EPISODES_PER_WRITE = 500
VERDICT_CODES = {"winnable": 1, "unwinnable": 2, "unknown": 3}  # and 0 for what is no legal fill

GameVerdicts = Sequence[Mapping[int, str]]  # for each position, by action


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
    verdicts: Sequence[GameVerdicts] | None = None,
    **env_keywords: Any,
) -> minari.MinariDataset:
    """Replay evaluated games in their env, with the mask in each observation, and store them."""
    require_free_id(dataset_id)
    if results.actions is None:
        raise InputError("these results hold no actions; evaluate with keep_actions=True")
    if results.games["illegal_actions"].any():
        raise InputError(f"{agent_name} chose illegal actions, so its games make no dataset")
    # So that a game which the evaluation cut short is truncated in the env too.
    cut_short = results.games["steps"][results.games["truncated"]]
    limit = (
        int(cut_short[0]) if len(cut_short) else max(STEP_LIMIT, int(results.games["steps"].max()))
    )
    env = MaskInObservation(
        gymnasium.make(results.env, max_episode_steps=limit, **vars(results.rules), **env_keywords)
    )
    deals = results.games["deal"].tolist()
    games = zip(deals, results.actions, verdicts or [()] * len(deals), strict=True)
    episodes = filter(None, (_episode(env, *game) for game in games))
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
            first = dataset.total_episodes
            dataset.update_dataset_from_buffer(chunk)
            dataset.storage.update_episode_metadata(
                [
                    {"won": bool(episode.infos["is_success"][-1])}
                    for episode in chunk
                    if episode.infos
                ],
                range(first, first + len(chunk)),
            )
            on_progress(len(chunk))
    except BaseException:
        shutil.rmtree(get_dataset_path(dataset_id), ignore_errors=True)  # leave no half of one
        raise
    return minari.load_dataset(dataset_id)


def _episode(
    env: gymnasium.Env, deal: int, actions: list[int], verdicts: GameVerdicts
) -> EpisodeBuffer | None:
    """None for a game that was resigned before its first move."""
    first, info = env.reset(options={"deal": deal})
    game = env.get_wrapper_attr("game")
    if not actions and not game.over:
        return None
    has_slots = env.get_wrapper_attr("options").observation == "features"
    steps, codes = [], np.zeros((max(len(actions), 1) + 1, len(first["action_mask"])), np.int8)
    # A game that is over at the deal still takes one step to say so.
    for index, action in enumerate(actions or [game.rules.redeal_action]):
        in_use = np.flatnonzero(env.get_wrapper_attr("action_masks")()).tolist()
        meanings = game.slot_actions if has_slots else range(game.rules.num_actions)
        choice_for = {meanings[choice]: choice for choice in in_use}
        for fill, verdict in verdicts[index].items() if verdicts else ():
            codes[index, choice_for[fill]] = VERDICT_CODES[verdict]
        steps.append((choice_for[action], *env.step(choice_for[action])))
    chosen, observations, rewards, terminations, truncations, infos = zip(*steps, strict=True)
    return EpisodeBuffer(
        options={"deal": deal},
        observations={
            key: np.array([seen[key] for seen in (first, *observations)]) for key in first
        },
        actions=list(chosen),
        rewards=list(rewards),
        terminations=list(terminations),
        truncations=[*truncations[:-1], truncations[-1] or not terminations[-1]],  # if resigned
        infos={"is_success": np.array([step_info["is_success"] for step_info in (info, *infos)])}
        | ({"verdicts": codes} if verdicts else {}),
    )
