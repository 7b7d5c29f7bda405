"""`gaps dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import tyro

from gaps_env import ENV_IDS
from gaps_env.checks import InputError, check_int
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.extras import require_extra
from gaps_env.options import EnvOptions, ObservationName
from gaps_env.rewards import RewardName

from .arguments import EnvId, Switch, Workers, parse
from .flags import RuleFlags

_DEALS_PER_SEED = 2**24


@dataclass
class Dataset:
    """Write an agent's games as a Minari dataset, masks included.

    It goes to Minari's folder, which MINARI_DATASETS_PATH sets. A run plays under its own rules,
    unless flags override them.
    """

    agent: tyro.conf.Positional[str]
    """Named as in gaps evaluate."""
    id: str
    """The dataset's name, such as gaps/greedy-v0."""
    games: int | None = None
    """Deals to play, each of which becomes an episode: by default 1,000, or all of a range."""
    deals: str = "train"
    """train, test, validation, START:STOP, or a survey's file for its winnable deals."""
    won_only: Switch = False
    """Keep only the games that were won."""
    seed: int = 0
    """Also the agent's. Different seeds share no training deals."""
    env: EnvId = None
    observation: ObservationName | None = None
    """By default cards, or features with GapsFeatures-v0. planes takes ten times the space."""
    reward: RewardName = "locked"
    gamma: float = EnvOptions.gamma
    """For the potential reward."""
    verdict_nodes: int | None = None
    """Store the solver's verdict on every legal fill, looking at this many positions for each."""
    workers: Workers = None
    rules: RuleFlags = field(default_factory=RuleFlags)


def run(args: Sequence[str]) -> None:
    command = parse(Dataset, "dataset", args)
    first = FIRST_TRAINING_DEAL + check_int("seed", command.seed, 0, 2**32) * _DEALS_PER_SEED
    pay = {"reward": command.reward, "gamma": command.gamma}
    EnvOptions.from_keywords(pay)
    require_extra("data")
    from ..analysis.verdicts import solve_history
    from ..evaluation.dataset import require_free_id, write_dataset
    from ..evaluation.results import for_each_game
    from ..loading.names import parse_agent
    from ..planning.solver.solving import DEFAULT_MEMORY, Budget
    from .games import play_one
    from .progress import ProgressBar

    require_free_id(command.id)
    judge = partial(solve_history, Budget(None, command.verdict_nodes, DEFAULT_MEMORY))
    name = parse_agent(command.agent)
    if command.deals == "train":
        results = play_one(command, name, range(first, first + _DEALS_PER_SEED), 1000, command.seed)
    else:
        results = play_one(command, name, command.deals, None, command.seed)
    seen = command.observation or ENV_IDS[results.env].get("observation", "cards")
    if command.won_only:
        if not results.wins:
            raise InputError(
                f"{name} won none of its {len(results.games):,} games, so --won-only keeps nothing"
            )
        results = results.take(results.games["won"].nonzero()[0].tolist())
    verdicts = None
    if command.verdict_nodes is not None:
        with ProgressBar("solving", len(results.games)) as bar:
            verdicts = for_each_game(judge, results, command.workers, None, bar.advance)
    with ProgressBar("writing", len(results.games)) as bar:
        dataset = write_dataset(
            command.id, results, str(name), bar.advance, verdicts, observation=seen, **pay
        )
    print(
        f"Wrote {command.id}: {dataset.total_episodes:,} games ({results.wins:,} won), "
        f"{dataset.total_steps:,} steps, in {dataset.storage.data_path.parent}"
    )
