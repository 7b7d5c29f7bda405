"""Games that a teacher plays, as what a network can learn from them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gaps_env import Game

from .teachers import RIVALS, Round, Teacher

# A lost round teaches only where to get stuck, and too much of that costs wins.
_SHARE_IF_REDEALT = 0.25


class Lesson(NamedTuple):
    """A board of a teacher's line."""

    boards: np.ndarray  # `cards` (1 + RIVALS, cells + 1): it, and others of its depth or itself
    action: int  # what the line plays there
    game: Game  # which has been played to its end


def take_lessons(
    teacher: Teacher, games: Sequence[Game], most: int, rng: np.random.Generator
) -> list[Lesson]:
    """Play out games of the same rules. Keep up to `most` decisions a round, and stuck boards."""
    lessons = []
    while games := [game for game in games if not game.over]:
        rules, redealt = games[0].rules, []
        rounds = teacher(np.array([game.cards for game in games]), rules, rng)
        for game, taught in zip(games, rounds, strict=True):
            decisions = list(_play(game, taught))
            count = most if game.won else 0
            if not game.over and rules.redeal_action in game.legal_actions():
                stuck = np.tile(game.cards, (1 + RIVALS, 1))
                lessons.append(Lesson(stuck, rules.redeal_action, game))
                game.play(rules.redeal_action)
                redealt.append(game)
                count = round(most * _SHARE_IF_REDEALT)
            lessons += [decisions[pick] for pick in rng.permutation(len(decisions))[:count]]
        games = redealt
    return lessons


def _play(game: Game, taught: Round) -> Iterator[Lesson]:
    for depth, action in enumerate(taught.actions):
        if game.over:  # it is hopeless
            return
        if depth in taught.rivals and len(game.legal_actions()) > 1:
            yield Lesson(np.concatenate([game.cards[None], taught.rivals[depth]]), action, game)
        game.play(action)
