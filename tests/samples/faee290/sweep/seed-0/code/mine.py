import torch

import gaps_agents


def taxed(step, cost=0.01):
    return step.rewards - cost


class Counting(gaps_agents.PPO):
    class Settings(gaps_agents.PPO.Settings):
        bonus: float = 0.5

    calls = 0

    def loss(self, batch):
        self.calls += 1
        return super().loss(batch) + self.settings.bonus * torch.zeros(())

    def state_dict(self):
        return {"calls": self.calls, "rank": self.rank}

    def load_state_dict(self, state):
        self.calls = state["calls"]
