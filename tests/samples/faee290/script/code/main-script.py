import gaps_agents


def doubled(step):
    return 2 * step.rewards


small = {"ranks": 4, "width": 1, "layers": 1, "optimizer": "adam", "envs": 2, "rollout_steps": 4}
small |= {"batch_size": 4, "steps": 16, "validation_games": 2, "test_games": 0}
gaps_agents.train("script", reward=doubled, on_update=lambda run: run.stop(), **small)
