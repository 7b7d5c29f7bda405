import torch

import gaps_agents


class Tempered(gaps_agents.PPO):
    def make_optimizer(self):
        self.log_alpha = torch.nn.Parameter(torch.ones(()))
        slow = {"params": [self.log_alpha], "lr": self.settings.learning_rate / 10}
        return torch.optim.Adam([{"params": self.network.parameters()}, slow], 0.005)

    def loss(self, batch):
        return super().loss(batch) + self.log_alpha.square()


def stop_once(run):
    if run.steps == 16:
        run.stop()


small = {"ranks": 4, "width": 1, "layers": 1, "envs": 2, "rollout_steps": 8, "batch_size": 8}
small |= {"steps": 32, "validation_games": 2, "test_games": 0, "threads": 1, "group": "tempered"}
run = gaps_agents.train("run-v5", resume=True, algorithm=Tempered, on_update=stop_once, **small)
print(run.steps, run.learner.log_alpha.item())
