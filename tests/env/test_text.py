import hashlib
import pickle
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ONE_FROM_WON, OPEN_STARTS, SAMPLES, STUCK, any_deal, any_rules, play_randomly
from text_support import every_prompt, winning_reply

from gaps_env import Game, InputError, Rules, TextWrapper, read_moves, text, write_moves

THREE_FROM_WON = "2C -- 3C 4C\n2D 3D -- 4D\n2H 3H 4H --\n2S 3S 4S --"
WIN = "<answer>3C 4C 4D</answer>"
WRONG = "<answer>4H</answer>"
SHUTTLES = "2C 4C 3C --\n-- 3D 2D 4D\n2H 3H 4H --\n2S 3S 4S --"


@pytest.fixture
def game():
    return text.game_of(THREE_FROM_WON)


def test_the_prompt_keeps_its_words_under_its_id(game):
    """Other words need another id, so never change the sample or the digest."""
    task = text.game_of("3H 2S -- 5D 4C\n-- 5C 2D 3S 4H\n2C 3C -- 5S 4D\n2H -- 3D 4S 5H")
    assert text.prompt(task) + "\n" == (SAMPLES / f"{text.PROMPT_ID}.txt").read_text()
    others = [text.prompt(game, error="why"), text.prompt(play_randomly(game))]
    prompts = "".join([*every_prompt(5), *every_prompt(13), *others])
    assert hashlib.sha256(prompts.encode()).hexdigest()[:16] == "20b73ef0b3260277"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"ranks": 7}, "from 2 to 7"),
        ({"redeals": 0}, "no redeal. You lose"),
        ({"redeals": 5}, "Redeals left: 5"),
        ({"twos_move": False}, "in column 1 never moves"),
        ({"fixed_suits": True}, "only its row's 2"),
        ({"kings_move": False}, "A K never moves"),
        ({"redeal_gaps": "random"}, "gaps are shuffled"),
        ({"redeal_gaps": "last_column"}, "last column"),
        ({"redeal_anytime": True}, "at any time"),
        ({"end_when_hopeless": False}, "as soon as no card can move"),
    ],
)
def test_the_prompt_states_a_rule_just_when_it_is_in_force(change, says):
    assert says in text.prompt(Game.deal(1, replace(Rules(), **change)))
    assert says not in text.prompt(Game.deal(1))


def test_the_prompt_states_stop_loops_and_when_it_has_struck():
    assert "barred" not in text.prompt(Game.from_text(SHUTTLES, stop_loops=False))
    game = Game.from_text(SHUTTLES, stop_loops=True)
    for move in ("2C>row2", "2C>row1"):
        assert "barred until" in text.prompt(game)
        assert "barred now" not in text.prompt(game)
        game.play(*read_moves(game, move))
    assert "barred now" in text.prompt(game)


def test_the_prompt_shows_the_board_and_no_shuffle():
    game = Game.deal(3)
    assert game.to_text() in text.prompt(game)
    assert text.prompt(game) == text.prompt(game.copy(seed=5))


def test_the_prompts_example_is_a_well_formed_answer():
    game = text.game_of("2C -- 3C 4C\n2D 3D 4D --\n-- -- 2H 4H\n2S 3S 4S 3H")
    assert text.score(game, text.prompt(game)).moves == read_moves(game, "3C 2H>row3 3H")


def assistant(content):
    return {"role": "assistant", "content": content}


@pytest.mark.parametrize(
    "reply",
    [
        WIN,
        "<answer>4D 3C 4C</answer>",  # every winning line counts
        "<ANSWER >\n 1. 3♣\r\n 2. **4c**,\t4d.\n</ Answer>\n<|im_end|>",
        f"Not 4H, nor {WRONG}, but {WIN} Done; 4S is in place.",
        f"<think>{WRONG}</think>{WIN}",
        f"The template opened my thinking. {WRONG}</think>{WIN}",
        f"{WIN}<think>or else {WRONG}",
        f"I write it in <answer> tags: {WIN}</answer>",
        assistant(WIN),
        [assistant(WIN)],
        [assistant(WRONG), {"role": "user", "content": "No."}, assistant(WIN)],
        [assistant(WIN), {"role": "tool", "content": WRONG}],
        [assistant([{"type": "text", "text": WIN}, {"type": "reasoning", "text": WRONG}])],
        SimpleNamespace(role="assistant", content=[SimpleNamespace(type="text", text=WIN)]),
    ],
)
def test_a_winning_reply_wins(game, reply):
    won, reward, moves, error = text.score(game, reply)
    assert (won, reward, len(moves), error) == (True, 1.0, 3, None)
    assert game.history == ()


@pytest.mark.parametrize(
    ("reply", "moves", "error"),
    [
        ("3C 4C 4D", 0, "no <answer>"),
        (f"{WIN} No: {WRONG}", 0, "move 1, '4H'"),
        (f"<think>{WIN}</think>", 0, "no <answer>"),
        (f"{WIN}</think> I give up.", 0, "no <answer>"),
        (f"<think>{WIN}", 0, "cut off"),
        ("<think><answer></think>3C 4C 4D</answer>", 0, "no <answer>"),
        ("<answer> </answer>", 0, "no move"),
        ("<answer>not 3C 4C 4D</answer>", 0, "cannot read"),
        ("<answer>3C 4C or 3C 4C 4D</answer>", 2, "move 3, 'OR'"),
        ("<answer>3C 4C 4D or 4H</answer>", 3, "move 4, 'OR'"),
        ("<answer>3C 4C 4D\n4D 3C 4C</answer>", 3, "the game is over"),
        ("<answer>4C 3C 4C 4D</answer>", 0, "move 1, '4C'"),  # a bad move is never skipped
        ([{"role": "user", "content": WIN}], 0, "neither text"),
        ([assistant(WIN), assistant(None)], 0, "neither text"),
        (assistant("I pass.") | {"reasoning_content": WIN}, 0, "no <answer>"),
        (assistant([{"type": "thinking", "text": WIN}]), 0, "no <answer>"),
        (None, 0, "neither text"),
        ([], 0, "neither text"),
        pytest.param(" " * text.MAX_REPLY + WIN, 0, "limit", id="too long"),
    ],
)
def test_any_other_gets_nothing_and_a_reason(game, reply, moves, error):
    score = text.score(game, reply)
    assert (score.won, score.reward, len(score.moves)) == (False, 0.0, moves)
    assert error in score.error


_pieces = "<answer> </answer> <think> </think> 2C 3C 4D >row 1 9999999999999 redeal \ud800 ﷺ \0"
_texts = st.lists(st.sampled_from([*_pieces.split(), " "]) | st.text(max_size=4)).map("".join)
_keys = st.sampled_from(["role", "content", "type", "text"])
_replies = st.recursive(
    _texts | _texts.map("<answer>{}</answer>".format) | st.none() | st.binary() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner),
    max_leaves=5,
)


@settings(max_examples=150)
@given(_replies)
def test_no_reply_raises(reply):
    assert 0 <= text.score(Game.from_text(OPEN_STARTS), reply, partial=True).reward <= 0.5


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["<answer>", "<", "< ", "\u0301\u0316", "1", "\x1b[", "2C ", "ﷺ"])
def test_the_longest_replies_are_judged(game, unit):
    """Work that was quadratic in any of these would not end."""
    flood = unit * ((text.MAX_REPLY - 20) // len(unit))
    assert text.score(game, f"<answer>{flood}</answer>").moves == []
    assert text.score(game, flood[:-10] + WIN).won


@settings(max_examples=25)
@given(any_rules, any_deal)
def test_a_reply_is_played_up_to_its_first_redeal(rules, deal):
    start = Game.deal(deal, rules)
    line = list(play_randomly(start.copy(exact=True), moves=60).history)
    moves = text.score(start, f"<answer>{write_moves(start, line)}</answer>").moves
    assert moves == line[: [*line, rules.redeal_action].index(rules.redeal_action) + 1]


def test_partial_credit_is_for_newly_locked_cards(game):
    def credit(game, moves):
        return text.score(game, f"<answer>{moves}</answer>", partial=True).reward

    lines = ["", "3C", "3C 4C oops", "3C 4C 4D or", "3C 4C 4D"]
    assert [credit(game, line) for line in lines] == pytest.approx([0, 1 / 6, 1 / 3, 1 / 2, 1])
    assert credit(Game.from_text(SHUTTLES), "2H>row2") == 0  # it unlocks two


def test_reward_takes_a_datasets_columns_and_can_be_pickled():
    reward = pickle.loads(pickle.dumps(text.reward))
    replies = [[assistant(WIN)], "<answer>3C</answer>", "<answer>4C</answer>"]
    columns = {"board": [THREE_FROM_WON, THREE_FROM_WON, ONE_FROM_WON], "ranks": [4] * 3}
    assert reward(completions=replies, prompts=[""] * 3, **columns) == [1.0, 0.0, 1.0]
    lenient = pickle.loads(pickle.dumps(partial(text.reward, partial=True)))
    assert lenient(replies, **columns) == pytest.approx([1, 1 / 6, 1])
    assert reward(replies, **columns, rules=Rules(ranks=4, kings_move=False)) == [0, 0, 0]
    assert text.game_of(STUCK).rules == Rules(ranks=4, redeals=0, twos_move=False)


def test_reward_gives_a_sign_when_replies_are_cut_off():
    with pytest.warns(UserWarning, match="max_completion_length"):
        assert text.reward(["So, first", "<think>If", WIN], [THREE_FROM_WON] * 3) == [0, 0, 1]


@pytest.mark.parametrize("board", [THREE_FROM_WON, [], ["2C 3C"]])
def test_a_bad_board_is_the_callers_mistake(board):
    with pytest.raises(InputError):
        text.reward([WIN], board)


def wrapped(board, **keywords):
    env = TextWrapper(gym.make("Gaps-v1", ranks=4, **keywords))
    env.reset(seed=0, options={"board": board})
    return env


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("name", ["GapsPuzzle-5-v0", "Gaps-v1"])
def test_the_wrapper_passes_gymnasiums_checker(name):
    env = TextWrapper(gym.make(name))
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).reset(seed=1)[0] == env.reset(seed=1)[0]


def test_a_perfect_replier_wins_every_puzzle_and_a_wrong_one_none():
    env = TextWrapper(gym.make("GapsPuzzle-5-v0", deals="test"))
    for _ in range(10):
        seen, _ = env.reset()
        assert not env.step("KH")[-1]["is_success"]
        assert env.step(winning_reply(seen))[-1]["is_success"]


def test_a_reply_is_several_steps_of_the_env():
    env, plain = wrapped(THREE_FROM_WON), wrapped(THREE_FROM_WON).env
    rewards = [plain.step(action)[1] for action in read_moves(plain.unwrapped.game, "3C 4C 4D")]
    seen, reward, terminated, _, info = env.step("3C")
    assert (reward, terminated, info["error"]) == (rewards[0], False, None)
    assert seen == text.prompt(env.unwrapped.game)
    seen, reward, terminated, _, info = env.step([assistant("So: <answer>4C 4D</answer>")])
    assert (reward, terminated, info["is_success"]) == (sum(rewards[1:]), True, True)
    assert seen.endswith("The game is won.")


@pytest.mark.parametrize(
    ("reply", "played", "reason"),
    [
        ("3C 4H 4C", 1, "move 2, '4H': row 3, column 3 is not a gap"),
        ("3C would be bad", 0, "no <answer>"),
        ("<answer>ход</answer>", 0, "cannot read"),
        ("", 0, "no move"),
        (5, 0, "neither text"),
    ],
)
def test_a_bad_move_is_an_illegal_step_with_its_reason(reply, played, reason):
    env = wrapped(THREE_FROM_WON, reward="sparse", illegal_penalty=0.25)
    seen, reward, terminated, truncated, info = env.step(reply)
    assert (len(env.unwrapped.game.history), reward, terminated, truncated) == (played, -0.25, 0, 0)
    assert reason in seen
    assert reason in info["error"]
    assert seen in env.observation_space
    assert "problem" not in env.step("4D")[0]


def test_the_time_limit_counts_moves_and_bad_replies():
    env = wrapped(THREE_FROM_WON, max_episode_steps=3)
    assert env.step("Hm.")[2:4] == (False, False)
    assert env.step(WIN)[2:4] == (False, True)
    assert len(env.unwrapped.game.history) == 2


def test_the_wrapper_shows_the_board_after_a_redeal():
    env = wrapped(STUCK)
    seen, *_, info = env.step("redeal 2C 3C 4C")
    assert (env.unwrapped.game.history, info["error"]) == ((28,), None)
    assert re.search(r"Redeals left: 1.*The board:", seen, re.DOTALL)


def test_wrapped_envs_make_a_vector():
    envs = gym.make_vec("GapsPuzzle-5-v0", 2, vectorization_mode="sync", wrappers=[TextWrapper])
    envs.reset(seed=0)
    seen, *_ = envs.step(("", "KH"))
    assert "no move" in seen[0]
    assert "no KH" in seen[1]


@pytest.mark.parametrize(
    "keywords", [{"observation": "features"}, {"skip_forced": True}, {"illegal": "raise"}]
)
def test_envs_that_cannot_follow_a_reply_are_refused(keywords):
    with pytest.raises(InputError, match=next(iter(keywords))):
        TextWrapper(gym.make("Gaps-v1", **keywords))
