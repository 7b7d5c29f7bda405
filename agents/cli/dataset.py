"""`gaps dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import tyro

from gaps_env.checks import check_int
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.extras import require_extra
from gaps_env.ids import ENV_IDS
from gaps_env.options import EnvOptions, ObservationName, RewardName
from gaps_env.rules import Rules

from .arguments import EnvId, RuleFlags, Workers, parse, was_given
from .evaluate import env_and_rules, evaluate_all

_DEALS_PER_SEED = 2**24


@dataclass
class Dataset:
    """Write an agent's games on training deals as a Minari dataset, masks included.

    It goes to Minari's folder, which MINARI_DATASETS_PATH sets. A run plays under its own rules,
    unless flags override them.
    """

    agent: tyro.conf.Positional[str]
    """Named as in gaps evaluate."""
    id: str
    """The dataset's name, such as gaps/greedy-v0."""
    games: int = 1000
    """Episodes in the dataset."""
    seed: int = 0
    """Different seeds share no deals."""
    env: EnvId = None
    observation: ObservationName = "cards"
    """planes takes about ten times the space. It is features if --env is GapsFeatures-v0."""
    reward: RewardName = "locked"
    gamma: float = EnvOptions.gamma
    """For the potential reward."""
    verdict_nodes: int | None = None
    """Store the solver's verdict on every legal fill, looking at this many positions for each."""
    workers: Workers = None
    rules: RuleFlags = field(default_factory=Rules)


def run(args: Sequence[str]) -> None:
    command = parse(Dataset, "dataset", args)
    first = FIRST_TRAINING_DEAL + check_int("seed", command.seed, 0, 2**32) * _DEALS_PER_SEED
    keywords = {name: getattr(command, name) for name in ("observation", "reward", "gamma")}
    EnvOptions.from_keywords(keywords)
    require_extra("data")
    from ..analysis.verdicts import solve_history
    from ..evaluation.dataset import require_free_id, write_dataset
    from ..evaluation.replaying import for_each_game
    from ..loading import load_from_text
    from ..solver.solving import DEFAULT_MEMORY, Budget
    from .progress import ProgressBar

    require_free_id(command.id)
    judge = partial(solve_history, Budget(None, command.verdict_nodes, DEFAULT_MEMORY))
    agents = {command.agent: load_from_text(command.agent)}
    env, rules = env_and_rules(agents, command.env, command.rules, args)
    if "observation" in ENV_IDS[env.removeprefix("gaps_env:")] and not was_given(
        "observation", args
    ):
        del keywords["observation"]
    (results,) = evaluate_all(
        agents,
        command.games,
        env=env,
        rules=rules,
        deals=range(first, first + _DEALS_PER_SEED),
        workers=command.workers,
        keep_actions=True,
    ).values()
    verdicts = None
    if command.verdict_nodes is not None:
        with ProgressBar("solving", command.games) as bar:
            verdicts = for_each_game(judge, results, command.workers, None, bar.advance)
    with ProgressBar("writing", command.games) as bar:
        dataset = write_dataset(
            command.id, results, command.agent, bar.advance, verdicts, **keywords
        )
    print(
        f"Wrote {command.id}: {dataset.total_episodes:,} games ({results.wins:,} won), "
        f"{dataset.total_steps:,} steps, in {dataset.storage.data_path.parent}"
    )
