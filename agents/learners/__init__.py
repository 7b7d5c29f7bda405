"""The ways of learning that a run can use, and their public base."""
