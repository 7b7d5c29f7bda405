"""Gaps for language models: a prompt, and a checker that plays the answer."""

from .checker import Score, game_of, reward, score
from .prompts import PROMPT_ID, prompt
from .replies import MAX_REPLY

__all__ = ["MAX_REPLY", "PROMPT_ID", "Score", "game_of", "prompt", "reward", "score"]
