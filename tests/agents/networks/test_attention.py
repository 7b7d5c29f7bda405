"""The network that is told no rule."""

import numpy as np
import pytest
import torch
from support import positions

from gaps_agents import evaluate, load, train
from gaps_agents.learners.ppo import Batch
from gaps_agents.networks import attention
from gaps_agents.networks.attention import AttentionNetwork
from gaps_env import Game, InputError, Rules, Simulator

# No rank keeps its plane, and no rank's plane comes just after that of the rank below.
RELABELLED_PLANES = [7, 2, 11, 5, 0, 9, 3, 10, 1, 6, 4, 8, *range(12, 19)]


class Relabelled(AttentionNetwork):
    def _cells(self, planes):
        return super()._cells(planes[:, RELABELLED_PLANES])


@pytest.mark.long
def test_it_learns_as_well_with_the_ranks_relabelled(tmp_path):
    """A network that was told which card follows which would now be told a lie."""
    rates = []
    for network in (AttentionNetwork, Relabelled):
        run = train(
            tmp_path / network.__name__,
            network=network,
            env="GapsPuzzle-5-v0",
            deals="winnable",
            steps=200_000,
            threads=1,
            validations=1,
            validation_games=2000,
            test_games=0,
        )
        rates.append(run.curve[-1].win_rate)
        assert share_of_right_sources(run.learner.network, run.settings.rules) == 1
    greedy = evaluate(load("greedy"), 2000, env="GapsPuzzle-5-v0", deals="validation")
    assert min(rates) > greedy.interval[1] + 0.05
    assert rates[1] > rates[0] - 0.045  # three standard errors of the difference


def share_of_right_sources(network, rules):
    """Of the legal fills of some boards, those that attend to the cell of the card that moves.

    Shuttles are left out. The puzzles bar them and the full game does not, and no plane says which.
    """
    cards = positions(rules)
    planes = torch.from_numpy(Simulator(rules).observe(cards))
    scores = network._scores(network._cells(planes), attention._layout_of(planes))
    right = []
    for board, sources in zip(cards, scores.argmax(2), strict=True):
        game = Game.from_cards(board, rules)
        for action in set(game.legal_actions()) - {rules.redeal_action}:
            _, (row, column), (_, target_column) = game.move(action)
            if column or target_column:
                right.append(sources[action] == 1 + row * rules.ranks + column)
    assert len(right) > 100
    return np.mean(right)


@pytest.mark.filterwarnings("ignore:these weights were trained with")
@pytest.mark.parametrize("ranks", [5, 9, 13])
def test_the_rule_is_in_the_weights_and_not_in_the_code(ranks):
    rules = Rules(ranks=ranks)
    torch.manual_seed(0)
    assert share_of_right_sources(AttentionNetwork(rules), rules) < 0.3
    assert share_of_right_sources(load("ppo-attention").prepare(rules), rules) == 1


def test_ticks_can_change_after_training():
    cards = positions(Rules(), 5)
    usual, same, fewer, many = (
        load("ppo-attention", **options).policy_and_value(cards)[1]
        for options in ({}, {"network.ticks": 6}, {"network.ticks": 2}, {"network.ticks": 1000})
    )
    assert usual.tolist() == same.tolist() != fewer.tolist()
    assert np.isfinite(many).all()


@pytest.mark.parametrize("ticks", [-1, 1001, 2.5, "many", True])
def test_bad_ticks_are_refused(ticks):
    with pytest.raises(InputError, match="ticks must be a whole number from 0 to 1000"):
        load("ppo-attention", **{"network.ticks": ticks})


def test_a_minibatch_of_redeals_teaches_no_rule():
    rules = Rules()
    cards = torch.from_numpy(positions(rules, 2))
    masks = torch.ones(len(cards), rules.num_actions, dtype=torch.bool)
    actions = torch.full((len(cards),), rules.redeal_action)
    batch = Batch(rules, cards, masks, actions, *torch.zeros(4, len(cards)), cards)
    assert AttentionNetwork(rules).ppo_auxiliary_loss(batch) == 0
