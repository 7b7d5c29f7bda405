"""The number of boards that this process has made by the rules, for the cost of a plan."""


class _Count:
    total = 0


boards = _Count()
"""`Game`, `Simulator`, the beams and the solver add to its `total`. The envs do not."""
