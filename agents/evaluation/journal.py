"""Finished games, saved as they come, so that a long evaluation resumes.

The file is JSON Lines: a header, then a line for each batch of games. Every line stands alone and
says what it is the result of. So a torn line, or a second writer, costs at most a replay.
"""

import json
import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from gaps_env import Rules
from gaps_env.checks import InputError, check_real
from gaps_env.deals import hash_words
from gaps_env.formats.files import check_format, decode, parse_json, write_atomically

from ..core.versions import code_digest
from .batches import PlayConfig
from .lineup import Contestant
from .results import OUTCOME, Results

FORMAT, VERSION = "gaps-journal", 1
SECONDS_BETWEEN_SAVES = 5  # A short evaluation that ends well never touches the disk.
_HEADER = json.dumps({"format": FORMAT, "version": VERSION})
_LONGEST_HEADER = 1000
_FIELDS = OUTCOME.names or ()

Row = dict[str, Any]


class Journal:
    """A context manager. Unless it is to be kept, its file loses the games that were used."""

    def __init__(self, path: Path | None, *, keep: bool = True) -> None:
        self.path = path
        self._keep = keep
        self._rows: dict[str, list[Row]] = defaultdict(list)
        self._unsaved: list[Row] = []
        self._saved_at = time.monotonic()
        self._has_warned = self._has_resumed = False
        self._used: dict[tuple[str, str], set[int]] = defaultdict(set)  # by agent and env
        self._generations: dict[str, int] = defaultdict(int)  # an agent that changed has a new one
        for row in self._rows_in_file():
            self._rows[row["terms"]].append(row)
            self._generations[row["terms"]] = max(
                self._generations[row["terms"]], row["generation"]
            )

    def _rows_in_file(self) -> list[Row]:
        has_content = self.path is not None and self.path.is_file() and self.path.stat().st_size
        return read_journal(self.path) if self.path and has_content else []

    @classmethod
    def for_command(cls, out: Path | None, *config: object) -> Self:
        """`out`, which is kept, or else a passing file that the same command finds again."""
        passing = Path("runs", f"evaluation-{hash_words(repr(config)) >> 32:08x}.jsonl")
        return cls(out or passing, keep=out is not None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        if self.path is None:
            return
        if kind is None and not self._keep:
            with suppress(OSError):
                unused = [  # read again, as another command may have saved its games here too
                    row
                    for row in self._rows_in_file()
                    if not self._used[row["agent"], row["env"]].issuperset(row["games"]["deal"])
                ]
                if unused:
                    write_atomically(self.path, _HEADER + _lines(unused))
                else:
                    self.path.unlink()
            return
        self.save()
        if kind is not None and self.path.exists() and not self._unsaved:
            warnings.warn(
                f"finished games are in {self.path}; the same command resumes", stacklevel=2
            )

    def games_of(self, contestant: Contestant, config: PlayConfig) -> list[Results]:
        """The batches that this very agent has played with this config."""
        key = _key(contestant, config)
        rows = [row for row in self._rows[key] if row["generation"] == self._generations[key]]
        if rows and not self._keep and not self._has_resumed:
            warnings.warn(f"resuming from {self.path}; delete it to start afresh", stacklevel=2)
            self._has_resumed = True
        return [_results(row, config.setup.rules) for row in rows]

    def distrust(self, contestant: Contestant, config: PlayConfig) -> None:
        """The games so far are another agent's, for later commands too."""
        self._generations[_key(contestant, config)] += 1

    def add(self, contestant: Contestant, config: PlayConfig, part: Results) -> None:
        if contestant.fingerprint is None:
            return
        self._unsaved.append(
            {
                "agent": contestant.name,
                "env": part.env,
                "terms": _key(contestant, config),
                "generation": self._generations[_key(contestant, config)],
                "cpu_seconds": part.cpu_seconds,
                "wall_seconds": part.wall_seconds,
                "counts": {name: counts.tolist() for name, counts in part.counts.items()},
                "games": {field: part.games[field].astype(np.int64).tolist() for field in _FIELDS},
                "actions": part.actions,
            }
        )
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self.save()

    def mark_used(self, contestant: Contestant, config: PlayConfig, deals: Sequence[int]) -> None:
        self._used[contestant.name, config.setup.env].update(deals)

    def save(self) -> None:
        """A disk that is full or read-only costs the chance to resume, but not the evaluation."""
        self._saved_at = time.monotonic()
        if self.path is None or not self._unsaved:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists() or not self.path.stat().st_size:
                write_atomically(self.path, _HEADER)
            with open(self.path, "ab") as file:
                file.write(_lines(self._unsaved).encode())
            self._unsaved.clear()
        except OSError as error:
            if not self._has_warned:
                warnings.warn(f"cannot save progress to {self.path}: {error}", stacklevel=2)
            self._has_warned = True


def _key(contestant: Contestant, config: PlayConfig) -> str:
    """A hash of all that a game's outcome depends on, but for its deal."""
    config = config._replace(setup=replace(config.setup, deals=()))
    return f"{hash_words(str(contestant.fingerprint), code_digest(), repr(config)):016x}"


def _lines(rows: Sequence[Row]) -> str:
    return "".join(f"\n{json.dumps(row, separators=(',', ':'))}" for row in rows)


def read_journal(path: Path) -> list[Row]:
    """The whole lines. The games of any other are simply played again."""
    with open(path, "rb") as file:
        try:
            check_format(parse_json(decode(file.readline(_LONGEST_HEADER))), FORMAT, VERSION)
        except ValueError as error:
            raise InputError(f"{path}, line 1: {error}; choose another --out") from None
        rows = []
        for line in file:
            with suppress(ValueError, TypeError, KeyError, OverflowError, RecursionError):
                row = json.loads(line)
                part = _results(row, Rules())
                row["generation"] = int(row.get("generation", 0))
                if part.actions is None or len(part.actions) == len(part.games):
                    rows.append(row | {key: str(row[key]) for key in ("agent", "env", "terms")})
    return rows


def _results(row: Row, rules: Rules) -> Results:
    games = np.rec.fromarrays([row["games"][field] for field in _FIELDS], dtype=OUTCOME)
    cpu = check_real("cpu_seconds", row["cpu_seconds"], 0)
    wall = check_real("wall_seconds", row.get("wall_seconds", cpu), 0)
    counts = {
        k: np.array(v, float).reshape(len(games)) for k, v in dict(row.get("counts", {})).items()
    }
    return Results(rules, games, cpu, row["actions"], row["env"], wall, counts)
