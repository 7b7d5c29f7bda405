import numpy as np
import torch

import gaps_agents


class Remembering(gaps_agents.PPO):
    class Settings(gaps_agents.PPO.Settings):
        memories: int = 0

    def state_dict(self):
        return {"pair": (np.arange(2), torch.ones(1)), 1: "text"}
