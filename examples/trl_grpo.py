"""GRPO with TRL. Usage: trl_grpo.py TASKS MODEL [any flags of GRPOConfig]

gaps tasks --ranks 5 --moves 8 --out train.jsonl
python trl_grpo.py train.jsonl HuggingFaceTB/SmolLM2-135M-Instruct --output_dir runs/grpo
"""

import sys
from statistics import mean

from datasets import load_dataset
from transformers import HfArgumentParser
from trl import GRPOConfig, GRPOTrainer

from gaps_env import text

path, model, *flags = sys.argv[1:]
parser = HfArgumentParser(GRPOConfig)
parser.set_defaults(max_completion_length=2048, logging_steps=1)  # a reply that is cut off scores 0
(config,) = parser.parse_args_into_dataclasses(flags)

tasks = load_dataset("json", data_files=path, split="train")
# As a chat, the prompt gets the model's own template.
tasks = tasks.map(lambda task: {"prompt": [{"role": "user", "content": task["prompt"]}]})

trainer = GRPOTrainer(model, reward_funcs=text.reward, args=config, train_dataset=tasks)
trainer.train()
trainer.save_model()
rewards = [step["reward"] for step in trainer.state.log_history if "reward" in step]
print(f"{mean(rewards):.0%} of the replies won, in {trainer.state.global_step} steps")
