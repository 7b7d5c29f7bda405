import numpy as np
import pytest
import torch
from support import STUCK, WON, assert_same, planes_of, positions

from gaps_agents.networks import graph, graph_inputs, wiring
from gaps_agents.networks.agent import agent_of
from gaps_agents.networks.fusion import fused_layers
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.graph_inputs import read_graph
from gaps_agents.networks.graph_kernel import compiled_graph
from gaps_agents.settings import Settings
from gaps_env import Game, Rules, Simulator

SIZES = pytest.mark.parametrize("rules", [Rules(ranks=4), Rules(ranks=9, redeals=3), Rules()])


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = GraphNetwork()
    torch.nn.init.normal_(network.stuck_rows)
    return network


def outputs_and_gradients(network, planes):
    logits, values = network(planes)
    loss = (logits.sin().sum(1) * values).mean()
    return logits, values, torch.autograd.grad(loss, list(network.parameters()))


@SIZES
def test_the_compiled_reader_equals_the_one_in_torch(rules):
    planes = planes_of(positions(rules), rules)
    torch.testing.assert_close(compiled_graph(planes), read_graph(planes), check_dtype=False)
    assert compiled_graph(torch.ones_like(planes)) is None


@SIZES
def test_rows_and_suits_are_alike_and_each_move_has_its_own_logit(network, rules):
    sim, cards, network = Simulator(rules), positions(rules), network.double()
    turned, mapping = sim.permute(cards, [2, 0, 3, 1], [1, 3, 0, 2])
    (logits, values), (others, same) = (network(planes_of(one, rules)) for one in (cards, turned))
    torch.testing.assert_close((others[:, mapping], same), (logits, values))
    assert (logits[torch.from_numpy(sim.mask(cards)) != 0] != 0).all()


def test_the_fused_the_plain_and_the_exported_paths_agree(network, monkeypatch):
    planes = planes_of(positions(Rules()), Rules())
    with fused_layers():
        fused = outputs_and_gradients(network, planes)
    plain = outputs_and_gradients(network.double(), planes)
    torch.testing.assert_close(fused, plain, check_dtype=False, atol=2e-5, rtol=1e-4)
    for module in (graph, graph_inputs, wiring):
        monkeypatch.setattr(module, "is_static", lambda: True)
    torch.testing.assert_close(outputs_and_gradients(network, planes), plain)


def test_as_a_guide_it_gives_the_same_bits_in_any_batch(network):
    rules, cards = Rules(), positions(Rules())
    guide, masks = agent_of(network, Settings(network="graph")).guide(rules), np.ones((150, 1))
    together = guide(cards, masks)
    for size in (1, 7):
        parts = [guide(cards[i : i + size], masks[i : i + size]) for i in range(0, 150, size)]
        assert_same([np.concatenate(part) for part in zip(*parts, strict=True)], list(together))


def test_a_stuck_board_is_worth_what_its_runs_are(network):
    rules = Rules(ranks=4)
    boards = [STUCK, STUCK.replace("3C 2C 4C --", "4C -- 3C 2C"), WON]
    cards = np.array([Game.from_text(board).cards for board in boards])
    one, same_runs, won = network(planes_of(cards, rules))[1].tolist()
    assert one == same_runs != won
