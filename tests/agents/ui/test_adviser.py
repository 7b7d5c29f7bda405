from support import BOARD

from gaps_agents.ui.adviser import Adviser
from gaps_env import Game


def test_an_adviser_never_sees_the_real_shuffles():
    keys = []

    class Spy:
        def reset(self, seed):
            pass

        def act(self, game):
            keys.append(game.shuffle_key)
            return game.legal_actions()[0]

    game = Game.from_text(BOARD, seed=0)
    Adviser(Spy).advise(game)
    assert keys != [game.shuffle_key]
    assert len(keys) == 1
