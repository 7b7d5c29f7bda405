"""What is Stable-Baselines3's: the policy, the algorithm and the VecEnv."""
