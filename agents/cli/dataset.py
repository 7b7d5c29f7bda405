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

from .arguments import EnvId, Workers, parse
from .flags import RuleFlags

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
    from ..evaluation.playing import evaluate
    from ..evaluation.results import for_each_game
    from ..loading import load_from_text
    from ..solver.solving import DEFAULT_MEMORY, Budget
    from .games import setup_for
    from .progress import ProgressBar

    require_free_id(command.id)
    judge = partial(solve_history, Budget(None, command.verdict_nodes, DEFAULT_MEMORY))
    agent, deals = load_from_text(command.agent), range(first, first + _DEALS_PER_SEED)
    env, rules = setup_for({command.agent: agent}, command)
    seen = command.observation or ENV_IDS[env].get("observation", "cards")
    with ProgressBar(command.agent, command.games) as bar:
        results = evaluate(
            agent, command.games, env=env, rules=rules, deals=deals, keep_actions=True,
            workers=command.workers, on_progress=bar.advance,
        )  # fmt: skip
    verdicts = None
    if command.verdict_nodes is not None:
        with ProgressBar("solving", command.games) as bar:
            verdicts = for_each_game(judge, results, command.workers, None, bar.advance)
    with ProgressBar("writing", command.games) as bar:
        dataset = write_dataset(
            command.id, results, command.agent, bar.advance, verdicts, observation=seen, **pay
        )
    print(
        f"Wrote {command.id}: {dataset.total_episodes:,} games ({results.wins:,} won), "
        f"{dataset.total_steps:,} steps, in {dataset.storage.data_path.parent}"
    )
