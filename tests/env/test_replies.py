"""A reply is paid what it earns, however a model dresses it."""

import warnings

import pytest
from hypothesis import given
from support import any_rules

from gaps_agents import as_text_agent, evaluate, make_tasks, solve
from gaps_env import Game, read_moves, text, write_moves
from gaps_env.text.prompts import game_in

LINE = "4C 5C 4S 5S 3D 4D 5D 3H"
SHUTTLING = "-- 3C 4C 5C --\n2C 3D 4D 5D 2D\n2H 3H 4H 5H --\n2S 3S 4S 5S --"


@pytest.fixture(scope="module")
def board():
    return make_tasks(1, ranks=5, moves=8, deals="test")[0]["board"]


@pytest.mark.parametrize(
    ("form", "earned"),
    [
        ("[THINK]<answer>LINE</answer> no.[/THINK] I give up.", 0),
        ("<thinking><answer>LINE</answer> no.</thinking> I give up.", 0),
        ("<|channel|>analysis<answer>LINE</answer><|channel|>final I give up.", 0),
        ("◁think▷<answer>LINE</answer>", 0),
        ("[THINK]Hm.[/THINK]<answer>LINE</answer>", 1),
        (r"<answer>\boxed{LINE}</answer>", 1),
        (r"<answer>$\boxed{\text{LINE}}$</answer>", 1),
        ("<answer>```text\nLINE\n```</answer>", 1),
        ("<answer>```LINE```</answer>", 1),
        ("<answer>LINE", 1),
        ("<answer>LINE</answer> stands in <answer> tags", 1),
        ("<think><answer>LINE", 0),
    ],
)
def test_a_line_counts_in_any_markup_and_never_in_thinking(board, form, earned):
    assert text.reward([form.replace("LINE", LINE)], [board]) == [earned]


@pytest.mark.parametrize(
    "move", ["2C⇒row1", "**2C**>row1", "`2C` ⟶ **row 1**", r"\text{2C} \rightarrow \text{row1}"]
)
def test_arrows_and_emphasis_are_read(move):
    assert read_moves(Game.deal(17), f"{move} 6D") == read_moves(Game.deal(17), "2C>row1 6D")


def test_a_reply_is_scored_by_its_prompts_rules():
    prompt, reply = text.prompt(Game.from_text(SHUTTLING)), "<answer>2C>row1 2D>row2</answer>"
    for prompts in ([prompt], [[{"role": "user", "content": prompt}]]):
        assert text.reward([reply], [SHUTTLING], prompts=prompts) == [1]
    assert text.reward([reply], [SHUTTLING], prompts=[text.prompt(text.game_of(SHUTTLING))]) == [0]
    with pytest.warns(UserWarning, match="rules="):
        text.reward([reply], [SHUTTLING])


@given(any_rules)
def test_the_rules_can_be_read_back_from_any_prompt(rules):
    game = Game.deal(1, rules, stop_loops=rules.kings_move)
    assert text.prompt(game_in(text.prompt(game), game.to_text())) == text.prompt(game)


def test_rows_and_columns_of_other_tasks_are_passed_over(board):
    replies = [f"<answer>{LINE}</answer>", "42"]
    assert text.reward(replies, board=[board, None], rules=["Be brief."] * 2) == [1, None]


def test_replies_with_no_text_get_a_warning_and_unclosed_ones_none(board):
    def perfect(prompts):
        games = [text.game_of(one.split("The board:\n")[1].split("\n\n")[0]) for one in prompts]
        return [f"<answer>{write_moves(game, solve(game).actions)}" for game in games]

    with pytest.warns(UserWarning, match="no text"):
        assert text.reward([None] * 4, [board] * 4) == [0] * 4
    with pytest.warns(UserWarning, match="no text"):
        evaluate(as_text_agent(lambda prompts: [None] * len(prompts)), 3, env="GapsPuzzle-5-v0")
    with warnings.catch_warnings(action="error"):
        assert text.reward([f"<answer>{LINE}"] * 4, [board] * 4) == [1] * 4
        assert evaluate(as_text_agent(perfect), 10, env="GapsPuzzle-5-v0").win_rate == 1
