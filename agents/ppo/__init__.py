"""Stable-Baselines3's side of PPO: a policy, a `VecEnv`, and runs as models."""
