import numpy as np
import pytest
import torch
from support import STUCK, WON, assert_same, planes_of, positions

from gaps_agents.networks import graph
from gaps_agents.networks.agent import NetworkAgent
from gaps_agents.networks.compiled import graph_pass
from gaps_agents.networks.graph import GraphNetwork
from gaps_agents.networks.graph_pair import GraphPair
from gaps_agents.networks.storage import Stored
from gaps_agents.networks.wires import afterstates, graph_inputs, wiring
from gaps_agents.networks.wires.graph_inputs import read_graph
from gaps_agents.networks.wires.graph_kernel import compiled_graph
from gaps_agents.settings import Settings
from gaps_env import Game, Rules, Simulator
from gaps_env.compiled import LOCKED_PLANE

SIZES = pytest.mark.parametrize("rules", [Rules(ranks=4), Rules(ranks=9, redeals=3), Rules()])


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = GraphNetwork()
    torch.nn.init.normal_(network.stuck_rows)
    return network


def outputs_and_gradients(network, cards):
    logits, values = network(planes_of(cards, Rules()))
    logits = logits * torch.from_numpy(Simulator().mask(cards)) / 64
    loss = (logits.sin().sum(1) * values).mean()
    return logits, values, torch.autograd.grad(loss, list(network.parameters()))


@SIZES
def test_the_compiled_reader_equals_the_one_in_torch(rules):
    planes = planes_of(positions(rules), rules)
    torch.testing.assert_close(compiled_graph(planes), read_graph(planes), check_dtype=False)
    assert compiled_graph(torch.ones_like(planes)) is None


@pytest.mark.parametrize("rules", [Rules(), Rules(ranks=4), Rules(ranks=6, fixed_suits=True)])
def test_the_compiled_afterstates_equal_those_in_torch(rules):
    planes = planes_of(positions(rules), rules)
    compiled = afterstates.compiled_afterstates(planes, rules.fixed_suits)
    torch.testing.assert_close(compiled, afterstates.afterstates_of(planes, rules.fixed_suits))
    assert afterstates.compiled_afterstates(torch.ones_like(planes), False) is None


@SIZES
def test_rows_and_suits_are_alike(network, rules):
    sim, cards, network = Simulator(rules), positions(rules), network.double()
    turned, mapping = sim.permute(cards, [2, 0, 3, 1], [1, 3, 0, 2])
    (logits, values), (others, same) = (network(planes_of(one, rules)) for one in (cards, turned))
    torch.testing.assert_close((others[:, mapping], same), (logits, values))


@pytest.mark.parametrize(
    "rules", [Rules(), Rules(ranks=4), Rules(ranks=6, fixed_suits=True, twos_move=False)]
)
@torch.no_grad()
def test_a_move_is_judged_by_the_board_that_the_engine_makes(rules):
    network, sim, cards = GraphNetwork(rules).double(), Simulator(rules), positions(rules)
    cards = np.concatenate([cards, sim.deal(range(50))])
    after = sim.expand(cards)

    def worth(cards):
        planes = planes_of(cards, rules)
        return network.values_only(planes) + planes[:, LOCKED_PLANE].sum((1, 2)) / rules.num_cards

    logits = network(planes_of(cards, rules))[0][after.parents, after.actions.astype(int)]
    gains = worth(after.cards) - worth(cards)[after.parents]
    torch.testing.assert_close(logits, 64 * gains, atol=1e-4, rtol=0)


def test_the_compiled_the_plain_and_the_exported_paths_agree(network, monkeypatch):
    cards = positions(Rules())
    compiled = outputs_and_gradients(network, cards)
    with torch.no_grad():
        torch.testing.assert_close(network.values_only(planes_of(cards, Rules())), compiled[1])
    plain = outputs_and_gradients(network.double(), cards)
    torch.testing.assert_close(compiled, plain, check_dtype=False, atol=2e-5, rtol=1e-4)
    for module in (afterstates, graph, graph_inputs, wiring):
        monkeypatch.setattr(module, "is_static", lambda: True)
    torch.testing.assert_close(outputs_and_gradients(network, cards), plain)


def test_threads_share_a_batch_and_keep_its_values_and_gradients(network, monkeypatch):
    cards = positions(Rules())
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    logits, values, gradients = outputs_and_gradients(network, cards)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(graph_pass, "_BOARDS_A_THREAD", 1)
    shared = outputs_and_gradients(network, cards)
    torch.testing.assert_close(shared[:2], (logits, values), atol=0, rtol=0)
    torch.testing.assert_close(shared[2], gradients)


def test_as_a_guide_it_gives_the_same_bits_in_any_batch(network):
    rules, cards = Rules(), positions(Rules())
    stored = Stored(Settings(network="graph"), {}, network.state_dict(prefix="network."))
    guide, masks = NetworkAgent(stored).guide(rules), np.ones((150, 1))
    together = guide(cards, masks)[1]
    for size in (1, 7):
        parts = [guide(cards[i : i + size], masks[i : i + size])[1] for i in range(0, 150, size)]
        assert_same(np.concatenate(parts), together)


def test_a_stuck_board_is_worth_what_its_runs_are(network):
    rules = Rules(ranks=4)
    boards = [STUCK, STUCK.replace("3C 2C 4C --", "4C -- 3C 2C"), WON]
    cards = np.array([Game.from_text(board).cards for board in boards])
    one, same_runs, won = network(planes_of(cards, rules))[1].tolist()
    assert one == same_runs != won


def test_a_pair_moves_as_its_player_and_values_as_its_guide():
    pair, planes = GraphPair(), planes_of(positions(Rules()), Rules())
    logits, values = pair(planes)
    torch.testing.assert_close(logits, pair.player(planes)[0])
    torch.testing.assert_close((values, pair.values_only(planes)), (pair.guide(planes)[1],) * 2)
