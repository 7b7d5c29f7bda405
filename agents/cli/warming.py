"""Every kernel of both packages, with a small call that compiles it as the product calls it."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Any, get_args

import gymnasium
import numpy as np

from gaps_env import Game, Rules, Simulator
from gaps_env.compiled import Observer, describe, require_cached
from gaps_env.extras import missing_modules
from gaps_env.options import EnvOptions, ObservationName

from ..evaluation.playing import evaluate
from ..jobs.running import run_jobs
from ..loading.guides import no_guide
from ..loading.names import load, with_beam
from ..planning.search.beam import NODE, Beam
from ..planning.search.fitting import EXAMPLE, fit, random_weights
from ..planning.search.tables import shipped_tables
from ..planning.search.value import list_features
from ..planning.solver.solving import load_kernels


def _game() -> Game:
    return Game.deal(0)


def _cards() -> np.ndarray:
    return _game().cards[None]


def _play_a_game() -> None:
    game = Game.from_text(_game().to_text())
    game.play(game.legal_actions()[0])


def _step_one_env() -> None:
    for observation in get_args(ObservationName):
        env = gymnasium.make("Gaps-v1", observation=observation)
        env.reset()
        env.step(0)


def _step_many_envs(observation: str, **keywords: Any) -> None:
    # With one env, arrays would have other layouts.
    envs = gymnasium.make_vec("Gaps-v1", 2, observation=observation, **keywords)
    envs.step(envs.reset()[1]["action_mask"].argmax(1))
    envs.action_masks()  # type: ignore[attr-defined]


def _observe() -> None:
    observer = Observer(1, EnvOptions(rules=Rules(), stop_loops=True))
    observer.look(np.arange(1), _cards(), _game().mask[None], Rules())


def _train() -> None:
    from ..training.experiment import train

    small: dict[str, Any] = {"ranks": 5, "envs": 4, "rollout_steps": 2, "batch_size": 4, "steps": 1}
    for network in ("graph", "graph,width=8"):
        with tempfile.TemporaryDirectory() as folder:
            train(folder, network=network, validation_games=1, test_games=0, **small)


def _search() -> None:
    Beam(_game().engine_board(), 1, shipped_tables().weights).run(1).best_line()


def _tune() -> None:
    rng, lists = np.random.default_rng(0), np.zeros((1, 1), EXAMPLE)
    list_features(np.zeros(0, NODE), lists[0])
    fit(random_weights(rng), lists, rng, epochs=1, rate=0, decay=0)


# A key names kernels as `module.function`. Those that others need come first, and then the slowest.
WARM_UPS: dict[str, Callable[[], object]] = {
    "rounds.start_deal rounds.forget_past": lambda: _game().engine_board(),
    "episodes.reset_many episodes.report_many": lambda: Simulator().deal([0]),
    "graph_kernel.read_graphs graph_forward.write_values "
    "graph_backward.add_gradients afterstates.write_afterstates": _train,
    "beam._plant beam._advance beam._replay": _search,
    "slots.write_features slots.read_slots slots.write_slot_masks episodes.step_many "
    "episodes.copy_actions": lambda: _step_many_envs("features"),
    "features.count_moves features.describe_games observations.read_observations": lambda: describe(
        _cards(), Rules()
    ),
    "exhaustive._search visited.copy_visits shortening._search": load_kernels,
    "beam_steps._expand beam_steps.ends_of beam_steps._count_earlier beam_steps._keys_of "
    "beam_steps._insert": lambda: evaluate(with_beam(no_guide, 2), 2),
    "episodes.list_moves": lambda: _step_many_envs("cards", reward=lambda step: step.rewards),
    "episodes.step_one": _step_one_env,
    "simulation.step_states": lambda: Simulator().step(_cards(), [0]),
    "simulation.expand_states": lambda: Simulator().expand(_cards()),
    "value.list_features fitting.add_gradient": _tune,
    "rounds.start_position rounds.list_actions rounds.try_action": _play_a_game,
    "episodes.first_illegal observations.write_all_masks": lambda: _step_many_envs(
        "cards", illegal="raise"
    ),
    "following.follow_games following.bar_masked_shuttles observations.write_all_planes": _observe,
    "baselines._score_actions": lambda: evaluate(load("greedy"), 2),
}


def warm_up(workers: int | None = None) -> Iterator[list[str]]:
    """Fill the cache, and yield the names of kernels as they are done.

    Numba compiles one function at a time, so the workers are processes.
    """
    can_train = not missing_modules("train")
    jobs = [names for names, call in WARM_UPS.items() if can_train or call is not _train]
    for index, _ in run_jobs(_compile, jobs, workers=workers):
        yield jobs[index].split()


def _compile(names: str) -> None:
    WARM_UPS[names]()
    require_cached()
