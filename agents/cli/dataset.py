"""`gaps dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import tyro

from gaps_env.checks import InputError, check_int
from gaps_env.deals import FIRST_TRAINING_DEAL
from gaps_env.extras import require_extra
from gaps_env.ids import ENV_IDS
from gaps_env.options import EnvOptions, ObservationName, RewardName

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
    """Different seeds share no training deals."""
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
    from ..evaluation.choosing import first_deals
    from ..evaluation.dataset import require_free_id, write_dataset
    from ..evaluation.deal_sets import spell_out_deals
    from ..evaluation.playing import evaluate
    from ..evaluation.results import for_each_game
    from ..loading.names import load_from_text
    from ..planning.solver.solving import DEFAULT_MEMORY, Budget
    from .games import setup_for
    from .progress import ProgressBar

    require_free_id(command.id)
    judge = partial(solve_history, Budget(None, command.verdict_nodes, DEFAULT_MEMORY))
    agent = load_from_text(command.agent)
    env, rules = setup = setup_for({command.agent: agent}, command, command.deals, command.games)
    if command.deals == "train":
        games = 1000 if command.games is None else command.games
        deals = first_deals(setup, range(first, first + _DEALS_PER_SEED), games)
    else:
        deals = first_deals(setup, spell_out_deals(command.deals, rules), command.games)
    seen = command.observation or ENV_IDS[env].get("observation", "cards")
    with ProgressBar(command.agent, len(deals)) as bar:
        results = evaluate(
            agent, env=env, rules=rules, deals=deals, keep_actions=True,
            workers=command.workers, on_progress=bar.advance,
        )  # fmt: skip
    if command.won_only:
        if not results.wins:
            raise InputError(
                f"{command.agent} won none of its {len(deals):,} games, so --won-only keeps nothing"
            )
        results = results.take(results.games["won"].nonzero()[0].tolist())
    verdicts = None
    if command.verdict_nodes is not None:
        with ProgressBar("solving", len(results.games)) as bar:
            verdicts = for_each_game(judge, results, command.workers, None, bar.advance)
    with ProgressBar("writing", len(results.games)) as bar:
        dataset = write_dataset(
            command.id, results, command.agent, bar.advance, verdicts, observation=seen, **pay
        )
    print(
        f"Wrote {command.id}: {dataset.total_episodes:,} games ({results.wins:,} won), "
        f"{dataset.total_steps:,} steps, in {dataset.storage.data_path.parent}"
    )
