import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pygame
import pytest
from PIL import Image
from support import BOARD, OPEN_STARTS, SAMPLES

from gaps_env import Game, load_record, rendering
from gaps_env.rendering import art
from gaps_env.rendering.table import Table


def to_array(game):
    return rendering.to_array(game.scene())


def colour(game, cell, dx=4):
    rect = Table(game.rules.ranks).rect(cell)
    return tuple(to_array(game)[rect.centery, rect.left + dx])


def test_the_picture_shows_gaps_runs_and_the_last_move():
    game = Game.from_text(BOARD)
    assert (colour(game, (1, 8)), colour(game, (1, 9))) == (art.LIVE, art.DEAD)
    game = Game.from_text(OPEN_STARTS)
    assert (colour(game, (2, 1)), colour(game, (0, 1))) == (art.LOCKED_PAPER, art.PAPER)
    game.play(0)
    assert colour(game, (0, 0), -3) == colour(game, (0, 2), -3) == art.LAST_MOVE
    assert (
        to_array(Game.from_text(BOARD)) != to_array(Game.from_text(BOARD, redeals_left=1))
    ).any()
    assert (
        len({pygame.image.tobytes(art.card_face(card, False), "RGB") for card in range(48)}) == 48
    )


@pytest.mark.parametrize("ranks", range(4, 14))
def test_every_size_renders_the_same_from_both_envs(ranks):
    env = gym.make("Gaps-v0", ranks=ranks, render_mode="rgb_array")
    envs = gym.make_vec("Gaps-v0", num_envs=2, ranks=ranks, render_mode="rgb_array")
    action = env.reset(seed=1)[1]["action_mask"].argmax()
    envs.reset(seed=0)
    env.step(action)
    envs.step([0, action])
    frame = env.render()
    assert (frame.dtype, frame.shape[2]) == (np.uint8, 3)
    np.testing.assert_array_equal(envs.render()[1], frame, strict=True)


def test_the_human_mode_draws_every_step_and_still_pickles():
    env = gym.make("Gaps-v0", render_mode="human")
    env.reset(options={"board": BOARD})
    env.step(15)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    np.testing.assert_array_equal(shown, to_array(env.unwrapped.game))
    assert pickle.loads(pickle.dumps(env)).unwrapped.game.history == (15,)
    env.close()


@pytest.mark.slow
def test_record_video(tmp_path):
    env = gym.make("Gaps-v0", ranks=5, render_mode="rgb_array")
    env = gym.wrappers.RecordVideo(env, tmp_path / "videos", disable_logger=True)
    env.reset(seed=0)
    env.step(0)
    env.close()
    assert next(tmp_path.glob("videos/*.mp4")).stat().st_size > 1000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_pictures_work_and_windows_say_so():
    script = """
from gaps_env import Game
import gymnasium.utils.env_checker as checker
checker.check_env(checker.gym.make("Gaps-v0").unwrapped)
assert Game.deal(0)._repr_png_().startswith(b"\\x89PNG")
checker.gym.make("Gaps-v1", render_mode="human").reset()
"""
    env = {k: v for k, v in os.environ.items() if "DISPLAY" not in k and k != "SDL_VIDEODRIVER"}
    finished = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True
    )
    assert finished.returncode == 0
    assert "cannot open a window: there is no display" in finished.stderr


@pytest.mark.slow
def test_replay_writes_a_gif(gaps):
    record = SAMPLES / "record-v1-board.json"
    game = load_record(record)
    assert game.to_text() in gaps("replay --gif game.gif", record).out
    with Image.open(Path("game.gif")) as gif:
        assert gif.n_frames == len(game.history) + 1
        gif.seek(gif.n_frames - 1)
        assert np.abs(np.array(gif.convert("RGB"), int) - to_array(game)).mean() < 2


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_frame_rate_can_be_changed_at_any_time(make, monkeypatch):
    rates = []
    monkeypatch.setattr("pygame.time.Clock", lambda: SimpleNamespace(tick=rates.append))
    env = make("Gaps-v1", render_mode="human")
    env.reset()
    env.metadata["render_fps"] = 100
    env.reset()
    env.close()
    assert rates == [4, 100]
    assert make("Gaps-v1").metadata["render_fps"] == 4


@pytest.mark.slow
def test_sigterm_ends_a_program_with_a_window():
    script = """
import gymnasium, os, signal, time
gymnasium.make("gaps_env:Gaps-v1", render_mode="human").reset()
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(2)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
