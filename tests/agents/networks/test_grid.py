import gymnasium as gym
import oracle
import pytest
import torch
from sb3_contrib import MaskablePPO
from support import BOARD, WON, planes_of, positions

from gaps_agents import evaluate, load
from gaps_agents.core.run_folder import POLICY_FILE
from gaps_agents.networks import SHIPPED, grid
from gaps_agents.networks.grid import GridNetwork
from gaps_agents.networks.wires.layout import INVERSES, WIRES
from gaps_agents.networks.wires.wiring import follow, read_wiring
from gaps_agents.ppo.policy import GapsPolicy
from gaps_env import Game, Rules, Simulator


@pytest.fixture
def network():
    torch.manual_seed(0)
    return GridNetwork(width=8).double()


def test_wires_lead_where_their_names_say_and_their_inverses_lead_back():
    wires = read_wiring(planes_of(Game.from_text(BOARD).cards[None], Rules())).wires
    cells = [None, *(cell for row in oracle.parse(BOARD) for cell in row)]
    five_of_hearts = wires[cells.index((5, 2))].tolist()
    assert dict(zip(WIRES, (cells[end] for end in five_of_hearts), strict=True)) == {
        "own": (5, 2),
        "left": (7, 0),
        "right": (13, 1),
        "successor": (6, 2),
        "predecessor": (4, 2),
        "wanted": (8, 0),
        "destination": None,  # the gap behind the 4 of hearts
        "wanted_later": (9, 2),
        "destination_later": (13, 3),
    }
    for wire, inverse in enumerate(INVERSES):
        has_end = wires[:, wire] > 0
        assert follow(wires[:, inverse], wires[has_end, wire]).equal(wires[has_end, 0])
        assert has_end.sum() == (wires[:, inverse] > 0).sum()


@pytest.mark.parametrize("ranks", [4, 9, 13])
def test_one_set_of_weights_treats_rows_and_suits_alike_at_any_size(network, ranks):
    rules = Rules(ranks=ranks)
    sim, cards = Simulator(rules), positions(rules)
    turned, mapping = sim.permute(cards, [2, 0, 3, 1], [1, 3, 0, 2])
    (logits, values), (others, same) = (network(planes_of(one, rules)) for one in (cards, turned))
    torch.testing.assert_close((others[:, mapping], same), (logits, values))
    legal = logits[torch.from_numpy(sim.mask(cards)) != 0]
    assert (legal != 0).all()
    torch.testing.assert_close(network(planes_of(cards[7:8], rules))[0], logits[7:8])


@pytest.mark.parametrize("ranks", [4, 9, 13])
def test_leaving_out_locked_cards_changes_no_output_or_gradient(network, monkeypatch, ranks):
    planes = planes_of(positions(Rules(ranks=ranks)), Rules(ranks=ranks))

    def outputs_and_gradients():
        logits, values = network(planes)
        loss = (logits.sin().sum(1) * values).sum()
        return logits, values, torch.autograd.grad(loss, list(network.parameters()))

    quick = outputs_and_gradients()
    monkeypatch.setattr(grid, "is_static", lambda: True)
    torch.testing.assert_close(quick, outputs_and_gradients())


def test_it_takes_a_won_board_and_refuses_cards(network):
    cards = Game.from_text(WON).cards[None]
    assert network(planes_of(cards, Rules(ranks=4)))[1].isfinite().all()
    with pytest.raises(ValueError, match="planes have the shape"):
        network(torch.from_numpy(cards))


@pytest.mark.slow
def test_it_is_a_policy_for_stock_maskable_ppo():
    env = gym.make("Gaps-v1", ranks=6, illegal="raise")
    model = MaskablePPO(GapsPolicy, env, n_steps=64, n_epochs=1, seed=0).learn(64)
    assert isinstance(model.policy.network, GridNetwork)
    assert all(weights.grad.any() for weights in model.policy.parameters())


@pytest.mark.long
def test_the_shipped_one_is_strong_and_small():
    assert evaluate(load("ppo-grid"), 300, deals="validation", env="Gaps-v1").win_rate > 0.35
    assert (SHIPPED / "ppo-grid" / POLICY_FILE).stat().st_size < 5e6
