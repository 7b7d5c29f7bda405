"""Solving many deals. The file is JSON Lines: a header, then a line for each deal as it ends."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

from gaps_env import Game, InputError, Rules
from gaps_env.deals import hash_words
from gaps_env.formats.files import check_format, parse_json, write_atomically

from ...core.locking import exclusive
from ...core.statistics import wilson_interval
from ...jobs.running import run_jobs
from .solving import Budget, Verdict, solve

FORMAT, VERSION = "gaps-survey", 1
_LONGEST_LINE = 1 << 24

Row = dict[str, Any]


class Survey:
    """A context manager that holds the file. It resumes a survey with the same rules and budget."""

    def __init__(self, path: Path, rules: Rules, budget: Budget) -> None:
        self._path, self._rules, self._budget = path, rules, budget
        self._header = {"format": FORMAT, "version": VERSION} | _terms(rules, budget)
        self.rows: dict[int, Row] = {}

    @staticmethod
    def default_path(rules: Rules, budget: Budget) -> Path:
        digest = hash_words(json.dumps(_terms(rules, budget))) >> 32
        return Path("runs", f"survey-{digest:08x}.jsonl")

    def __enter__(self) -> Self:
        path = self._path
        with ExitStack() as stack:
            stack.enter_context(exclusive(path.with_name(f".{path.name}.lock"), path))
            if not path.exists() or path.stat().st_size == 0:
                write_atomically(path, json.dumps(self._header) + "\n")
            header, self.rows, whole_bytes = read_survey(path)
            for key in ("rules", "budget"):
                if header.get(key) != self._header[key]:
                    raise InputError(
                        f"{path} is a survey with another {key}: {header.get(key)}. "
                        "Choose another --out; --retry can take over its verdicts"
                    )
            self._file = stack.enter_context(open(path, "r+b"))
            self._file.truncate(whole_bytes)
            self._file.seek(whole_bytes - 1)
            if self._file.read(1) != b"\n":
                self._file.write(b"\n")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def adopt_verdicts(self, earlier: Path) -> None:
        header, rows, _ = read_survey(earlier)
        if header.get("rules") != self._header["rules"]:
            raise InputError(f"{earlier} is a survey under other rules: {header.get('rules')}")
        for deal, row in rows.items():
            if row["verdict"] != "unknown" and deal not in self.rows:
                self._add(row)

    def unsearched(self, deals: Sequence[int]) -> list[int]:
        return [deal for deal in deals if deal not in self.rows]

    def search(
        self,
        deals: Sequence[int],
        workers: int | None = None,
        ray: str | None = None,
        on_progress: Callable[[int], None] = lambda done: None,
    ) -> None:
        work = partial(_solve_deal, self._rules, self._budget)
        for _, row in run_jobs(work, self.unsearched(deals), workers=workers, ray=ray):
            self._add(row)
            on_progress(1)

    def _add(self, row: Row) -> None:
        self._file.write(json.dumps(row, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self.rows[row["deal"]] = row

    def summary(self, deals: Sequence[int], confidence: float = 0.95) -> dict[str, Any]:
        """The interval's low end counts every unknown as lost, and its high end as won."""
        rows = [self.rows[deal] for deal in deals]
        counts, total = Counter(row["verdict"] for row in rows), len(rows)
        return self._header | {
            "deals": total,
            **{verdict: counts[verdict] for verdict in get_args(Verdict)},
            "decided": 1 - counts["unknown"] / total,
            "confidence": confidence,
            "interval": [
                wilson_interval(counts["winnable"], total, confidence)[0],
                wilson_interval(total - counts["unwinnable"], total, confidence)[1],
            ],
            "mean_nodes": sum(row["nodes"] for row in rows) / total,
            "mean_seconds": sum(row["seconds"] for row in rows) / total,
        }


def _terms(rules: Rules, budget: Budget) -> dict[str, Any]:
    """All that a verdict depends on. Rules about redeals and endings are not among it."""
    of_a_round = ("ranks", "twos_move", "fixed_suits", "kings_move")
    return {"rules": {name: asdict(rules)[name] for name in of_a_round}, "budget": vars(budget)}


def _solve_deal(rules: Rules, budget: Budget, deal: int) -> Row:
    result = solve(
        Game.deal(deal, rules, stop_loops=False),
        budget.seconds,
        nodes=budget.nodes,
        memory=budget.memory,
    )
    return {"deal": deal} | vars(result) | {"seconds": round(result.seconds, 3)}


def read_survey(path: Path) -> tuple[dict[str, Any], dict[int, Row], int]:
    """The header, the rows by deal, and the file's length without any half-written last line."""
    header, rows, whole_bytes = None, {}, 0
    with open(path, "rb") as file:
        for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), b""), 1):
            try:
                if header is None:
                    header = check_format(parse_json(line.decode("utf-8-sig")), FORMAT, VERSION)
                elif line.strip():
                    row = _check_row(parse_json(line.decode()))
                    rows[row["deal"]] = row
            except ValueError as error:
                if header is not None and not line.endswith(b"\n") and not file.peek(1):
                    break
                raise InputError(f"{path}, line {number}: {error}") from None
            whole_bytes += len(line)
    if header is None:
        raise InputError(f"{path} is empty")
    return header, rows, whole_bytes


def _check_row(row: Any) -> Row:
    kinds = {"deal": (int,), "nodes": (int,), "seconds": (int, float)}
    if not (
        isinstance(row, dict)
        and row.get("verdict") in get_args(Verdict)
        and all(type(row.get(key)) in types for key, types in kinds.items())
        and all(0 <= row[key] < 2**63 for key in kinds)  # NaN is not
    ):
        raise InputError("this is not the result of a deal")
    return row
