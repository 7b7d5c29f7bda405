import pytest
from text_support import board_in, winning_reply

from gaps_agents import RESIGN, Replay, as_text_agent, benchmark, evaluate, play_deal
from gaps_env import Game, InputError, Rules, text, write_moves

PUZZLE = "GapsPuzzle-5-v0"


class Perfect:
    """It knows only the prompts, and gives up to `moves` of a winning line at a time."""

    def __init__(self, moves=None):
        self.moves, self.batches, self.counters = moves, [], {"tokens": 0}

    def __call__(self, prompts):
        self.batches.append(prompts)
        self.counters["tokens"] += 10 * len(prompts)
        return [winning_reply(prompt, self.moves) for prompt in prompts]


def always(reply, heard=None):
    def answer(prompts):
        if heard is not None:
            heard.extend(prompts)
        return [reply] * len(prompts)

    return answer


def first_legal(rules, heard):
    def answer(prompts):
        heard.append(prompts)
        games = [Game.from_text(board_in(prompt), rules) for prompt in prompts]
        return [f"<answer>{write_moves(g, g.legal_actions()[:1])}</answer>" for g in games]

    return answer


def test_a_perfect_replier_wins_every_puzzle_with_one_batch_of_replies():
    replier = Perfect()
    results = evaluate(as_text_agent(replier), 20, env=PUZZLE, keep_actions=True)
    assert (results.win_rate, results.counters["replies"], results.counters["tokens"]) == (1, 1, 10)
    assert replier.batches == [[text.prompt(results.game(i).restarted()) for i in range(20)]]


def test_a_wrong_replier_hears_why_and_resigns():
    heard = []
    results = evaluate(as_text_agent(always("<answer>KH</answer>", heard)), 5, env=PUZZLE)
    assert (results.wins, results.counters) == (0, {"replies": 3})
    assert not results.games["truncated"].any()
    assert ["there is no KH" in prompt for prompt in heard] == [False] * 5 + [True] * 10
    assert as_text_agent(always(None), patience=1).act(Game.deal(0)) == RESIGN


def test_the_legal_part_of_a_reply_is_played_and_restores_patience():
    perfect, calls = Perfect(moves=2), []

    def fitful(prompts):
        calls.append(prompts)
        replies = [reply.replace("</a", " oops</a") for reply in perfect(prompts)]
        return [""] * len(prompts) if len(calls) % 3 else replies

    assert evaluate(as_text_agent(fitful), 4, env=PUZZLE).win_rate == 1
    assert "'OOPS': cannot read it" in calls[3][0]


def test_going_in_circles_is_useless():
    game, heard = (
        Game.from_text("2C 4C 3C --\n-- 3D 2D 4D\n2H 3H 4H --\n2S 3S 4S --", stop_loops=False),
        [],
    )
    agent = as_text_agent(always("<answer>2C>row2 2C>row1</answer>", heard), patience=2)
    while (action := agent.act(game)) != RESIGN:
        game.play(action)
    assert (len(game.history), len(heard)) == (4, 2)
    assert "led back" in heard[1]


def test_batches_stay_full_when_lines_differ_in_length():
    sizes = []

    def uneven(prompts):
        sizes.append(len(prompts))
        return [winning_reply(prompt, 1 + index % 3) for index, prompt in enumerate(prompts)]

    assert evaluate(as_text_agent(uneven), 9, env=PUZZLE).win_rate == 1
    assert sizes[:2] == [9, 9]
    assert sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("env", ["Gaps-v0", "Gaps-v1"])
@pytest.mark.parametrize("max_steps", [7, 1000])
def test_whole_games_do_not_depend_on_the_batch_and_get_their_own_rules(env, max_steps):
    rules, heard = Rules(ranks=5), []
    agent = as_text_agent(first_legal(rules, heard))
    terms = {"env": env, "rules": rules, "max_steps": max_steps}
    alone, together = (evaluate(agent, 8, batch_size=size, **terms) for size in (1, 8))
    assert alone.games.tolist() == together.games.tolist()
    assert alone.counts["replies"].tolist() == together.counts["replies"].tolist()
    assert not alone.games["illegal_actions"].any()
    assert alone.games["round"].max() > 1 or max_steps == 7
    assert {"barred until" in prompt for batch in heard for prompt in batch} == {env == "Gaps-v1"}


def test_a_user_may_count_on_the_agent_itself():
    def answer(prompts):
        agent.counters["cents"] = agent.counters.get("cents", 0) + 2 * len(prompts)
        return [""] * len(prompts)

    agent = as_text_agent(answer, patience=1)
    assert evaluate(agent, 6, env=PUZZLE, batch_size=2).counters == {"replies": 1, "cents": 2}


def test_it_is_an_ordinary_agent():
    agent = as_text_agent(Perfect(moves=4))
    report = benchmark({"perfect": agent, "mute": as_text_agent(always(""))}, 5, envs=[PUZZLE])
    perfect, mute = (method["results"][PUZZLE] for method in report["methods"])
    assert (perfect["win_rate"], mute["win_rate"], mute["counters"]) == (1, 0, {"replies": 3})
    game = play_deal(int(evaluate(agent, 1, env=PUZZLE).games["deal"][0]), agent, env=PUZZLE)
    assert game.won
    assert '"preferred":' not in Replay(game, agent).html
    assert '"words":"resign"' in Replay(game, as_text_agent(always(""))).html


@pytest.mark.slow
def test_it_plays_on_several_workers():
    agent = as_text_agent(Perfect(moves=5))
    one, two = (evaluate(agent, 8, env=PUZZLE, batch_size=4, workers=n) for n in (1, 2))
    assert (two.win_rate, two.counters) == (1, one.counters)


@pytest.mark.parametrize("replies", ["ab", ["a"], None])
def test_a_function_must_return_a_reply_for_each_prompt(replies):
    with pytest.raises(InputError, match="a list of 2 replies"):
        evaluate(as_text_agent(lambda prompts: replies), 2, env=PUZZLE)
    with pytest.raises(InputError, match="takes a function"):
        as_text_agent(replies)
