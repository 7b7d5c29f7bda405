"""The settings of our learners. They stand apart, so that `--help` needs no torch."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from gaps_env.checks import InputError, check_choice, check_int
from gaps_env.rewards import REWARD_NAMES

from ..settings import BeamWidth, Count, Positive, Settings, Share, TestGames, Weight

MAX_ROLLOUT = 1 << 22


@dataclass(frozen=True, kw_only=True, eq=False)
class PPOSettings(Settings):
    """The settings of PPO. Some networks bring other defaults, in their `ppo_defaults`."""

    envs: Count = 1024
    """Games played at once."""
    rollout_steps: Count = 16
    """Decisions in each game between updates."""
    batch_size: int = 2048
    """Decisions in a minibatch."""
    epochs: Count = 1
    """Passes over each rollout."""
    gamma: Share = 0.997
    """The discount for each decision, also in the reward `potential`."""
    gae_lambda: Share = 0.85
    """Bias against variance in the advantages."""
    clip_range: Positive = 0.2
    """How far an update may change an action's probability."""
    entropy_weight: Weight = 0.015
    """Weight of the entropy bonus."""
    value_weight: Weight = 3.0
    """Weight of the value loss."""
    logit_weight: Weight = 0.0
    """Weight of an auxiliary loss, the square of the best legal logit. `graph` gains from it."""
    skip_forced: bool = True
    """Play moves that leave no choice inside the env, without asking the network."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("envs x rollout_steps", self.rollout_size, 2, MAX_ROLLOUT)
        if self.rollout_size % check_int("batch_size", self.batch_size, 2) == 1:
            raise InputError(
                f"batch_size {self.batch_size} leaves a last minibatch of one decision from a "
                f"rollout of {self.rollout_size}, whose advantage cannot be normalised"
            )

    @property
    def rollout_size(self) -> int:
        return self.envs * self.rollout_steps


@dataclass(frozen=True, kw_only=True, eq=False)
class ExpertSettings(Settings):
    """The settings of expert iteration, which learns from the lines that a search finds."""

    algorithm: str = "expert"
    """The learner: ppo, expert, or file.py:Class."""
    network: str = "graph"
    """chains, one-chain, mlp, grid, graph, graph-pair, or file.py:Class for one of your own."""
    reward: str = "locked"
    """locked, potential or sparse. Under locked, a lost game is worth a little for its runs."""
    envs: Count = 128
    """New games in each update."""
    learning_rate: Positive = 0.008
    """At the start; it falls in a straight line to zero."""
    validation_games: Count = 500
    """Deals in each measurement. With minutes, fewer if they would take a tenth of the time."""
    beam: BeamWidth | None = 4
    """The width of a beam that plays the validation and test deals."""
    test_games: TestGames = 1000
    """Test deals for the closing comparison with the baselines; 0 for none."""

    teacher: Literal["self", "greedy", "search"] = "self"
    """The network's own beam, its own moves with no search, or the compiled search."""
    teacher_width: Annotated[int, Meta(ge=2, le=4096)] | None = None
    """Of the teacher's beam. By default 8 for self, 2 for greedy, and 256 for search."""
    teacher_doubt: Share | None = None
    """Taken off a guessed outcome while a redeal is left. By default 0.05 for self, else 0."""
    puzzle_share: Share = 0.0
    """The share of the games that are played as puzzles of the same size."""
    rollout_steps: Count = 256
    """The most lessons from one round."""
    batch_size: Count = 128
    """Lessons in a minibatch."""
    epochs: Count = 1
    """Passes over each update's lessons."""
    value_weight: Weight = 10.0
    """Weight of the value loss."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("envs x rollout_steps", self.envs * self.rollout_steps, 1, MAX_ROLLOUT)
        check_choice("expert learns from outcomes, so its reward", self.reward, REWARD_NAMES)
        if self.teacher == "search" and self.teacher_doubt is not None:
            raise InputError("the teacher search guesses no outcomes, so it takes no teacher_doubt")


OUR_SETTINGS: dict[str, type[Settings]] = {"ppo": PPOSettings, "expert": ExpertSettings}
