"""The games that a player has left, so that no key loses one."""

from typing import NamedTuple

from gaps_env import Game
from gaps_env.records import read_record, record_text

MAX_GAMES = 8


class _Entry(NamedTuple):
    record: str  # smaller than its game, and what a tab keeps
    has_begun: bool


class Shelf:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._swaps = 0  # They are counted since the last game was put here.

    @property
    def records(self) -> list[str]:
        """The latest comes last."""
        return [entry.record for entry in self._entries]

    def put(self, game: Game, successor: Game) -> None:
        """Keep a game, unless it is left for itself. Those with no moves make room first."""
        self._swaps = 0
        if (entry := _entry(game)) != _entry(successor):
            self._entries.append(entry)
        if len(self._entries) > MAX_GAMES:
            self._entries.remove(min(self._entries, key=lambda entry: entry.has_begun))

    def swap(self, game: Game) -> Game:
        """Exchange a game for an earlier one. Each call goes further back, and then round again."""
        self._swaps += 1
        earlier = self._entries.pop(max(len(self._entries) - self._swaps, 0))
        self._entries.append(_entry(game))
        return read_record(earlier.record.encode())


def _entry(game: Game) -> _Entry:
    return _Entry(record_text(game), bool(game.history))
