"""The recipe of `ppo-attention`. Usage: train_attention.py FOLDER [SHARE], for a share of its work.

It is PPO from scratch, on training deals. One rollout in four plays the 7-rank puzzle, and the
others play the full game. The same command resumes it.
"""

import sys
from typing import Any

import gaps_agents

STEPS = 10_000_000
PUZZLE = "GapsPuzzle-7-v0"
ROLLOUTS_PER_PUZZLE = 3


class TwoSizes(gaps_agents.PPO):
    """The network sees each card's rank and column, so what it learns depends on the size."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.puzzle_settings = self.settings.changed({"env": PUZZLE})
        self.puzzles = self.make_envs(rules=self.puzzle_settings.rules)

    def update(self) -> int:
        steps = super().update()
        if self.updates % ROLLOUTS_PER_PUZZLE == 0:
            full_game = self.settings, self.envs
            self.settings, self.envs = self.puzzle_settings, self.puzzles
            steps += super().update()
            self.settings, self.envs = full_game
        return steps

    def state_dict(self) -> dict[str, Any]:
        return self.puzzles.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.puzzles.load_state_dict(state)


if __name__ == "__main__":
    share = float(sys.argv[2]) if len(sys.argv) > 2 else 1
    gaps_agents.train(
        sys.argv[1],
        resume=True,
        algorithm=TwoSizes,
        network="attention",
        width=24,
        steps=round(STEPS * share),
        envs=512,
        batch_size=512,
        learning_rate=0.004,
        entropy_weight=0.03,
        validation_games=max(1, round(2000 * share)),
        test_games=0,
        threads=1,
    )
