"""Short exhaustive searches from the boards of a beam.

One long search can spend all its time below a bad first move, and a beam loses its way in the
middle of a round. Many short searches, each after a good opening, find hard wins far sooner.
"""

import numpy as np

from gaps_env.deals import hash_words

from ..search.beam import Beam
from ..search.tables import shipped_tables
from .exhaustive import FOUND_WIN, ExhaustiveSearch

_OPENINGS = range(5, 36)  # how many moves the beam makes before a probe
_PROBE_NODES, _PROBE_MEMORY = 20_000, 10**7


def probe(root: np.ndarray, width: int, count: int) -> tuple[list[int] | None, int]:
    """A winning line if one of `count` probes finds one, and the boards that were looked at."""
    beam, nodes = Beam(root, width, shipped_tables().weights), 0
    draws = [divmod(hash_words("probe", count, index), len(_OPENINGS)) for index in range(count)]
    while beam.depth < _OPENINGS[-1] and beam.advance():
        places = {place % beam.size for place, opening in draws if _OPENINGS[opening] == beam.depth}
        for place in sorted(places):
            search = ExhaustiveSearch(beam.boards_at(np.array([place])).copy(), _PROBE_MEMORY)
            search.run(_PROBE_NODES, lambda: True)
            nodes += search.nodes
            if search.status == FOUND_WIN:
                return beam.line_to(place) + search.winning_line(), nodes + beam.nodes
    return None, nodes + beam.nodes
