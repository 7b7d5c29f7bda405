"""The examples for language models, with the real TRL, `datasets` and Inspect AI."""

import runpy
import sys

import pytest
from support import ROOT
from text_support import every_prompt, winning_reply

from gaps_agents import make_tasks
from gaps_env import text

pytestmark = pytest.mark.integration
MODEL = "distilbert/distilgpt2"  # `make test-integrations` downloads it
CHAT = "{% for m in messages %}{{ m.role }}\n{{ m.content }}\n{% endfor %}{{ 'assistant\n' }}"
WRONG = "<answer>KH</answer>"


@pytest.fixture(scope="module", autouse=True)
def _offline(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_DATASETS_CACHE", str(tmp_path_factory.mktemp("datasets")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("inspect")))
        yield


@pytest.fixture(scope="module")
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL, chat_template=CHAT, pad_token="<|endoftext|>")


@pytest.fixture(scope="module")
def chat_model(tokenizer, tmp_path_factory):
    """The real model, with the chat template that it lacks."""
    from transformers import AutoModelForCausalLM

    folder = tmp_path_factory.mktemp("model")
    for part in (AutoModelForCausalLM.from_pretrained(MODEL), tokenizer):
        part.save_pretrained(folder)
    return folder


def test_every_prompt_at_five_ranks_is_under_500_tokens(tokenizer):
    assert max(map(len, tokenizer(list(every_prompt(5)))["input_ids"])) < 500


def test_datasets_loads_a_ladder_as_it_is(gaps, tmp_path):
    from datasets import load_dataset

    gaps("tasks --ranks 5 7 --moves 8 16 --count 3 --workers 1")
    loaded = load_dataset("json", data_files=str(tmp_path / "tasks.jsonl"), split="train")
    rungs = [make_tasks(3, ranks, moves) for ranks in (5, 7) for moves in (8, 16)]
    assert loaded.to_list() == [task for rung in rungs for task in rung]


@pytest.fixture
def grpo(gaps, monkeypatch):
    """Runs the example for two steps, of one task and two replies each."""

    def run(model, flags=""):
        gaps("tasks --moves 8 --count 2 --workers 1")
        flags += " --max_steps 2 --num_generations 2 --per_device_train_batch_size 2"
        flags += " --output_dir out --save_strategy no --use_cpu --bf16 false"
        flags += " --activation_checkpointing false --optim sgd"  # these two save time
        monkeypatch.setattr(sys, "argv", ["", "tasks.jsonl", str(model), *flags.split()])
        trainer = runpy.run_path(str(ROOT / "examples/trl_grpo.py"))["trainer"]
        return [step for step in trainer.state.log_history if "reward" in step]

    return run


@pytest.fixture
def scripted_model(tokenizer, tmp_path, monkeypatch):
    """A tiny network, whose `generate` gives the tokens of a function's replies."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    tokenizer = tokenizer.train_new_from_iterator(every_prompt(5), 500)  # TRL's time is in its size

    def make(reply_to):
        def generate(self, input_ids, **others):
            prompts = tokenizer.batch_decode(input_ids)
            assert all(prompt.endswith("assistant\n") for prompt in prompts)  # the chat template
            replies = [reply_to(i, one) + tokenizer.eos_token for i, one in enumerate(prompts)]
            tokens = tokenizer(replies, padding=True, padding_side="right", return_tensors="pt")
            return torch.cat([input_ids, tokens["input_ids"]], 1)

        monkeypatch.setattr(LlamaForCausalLM, "generate", generate)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
        config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
        for part in (LlamaForCausalLM(config), tokenizer):
            part.save_pretrained(tmp_path / "scripted")
        return tmp_path / "scripted"

    return make


@pytest.mark.parametrize("winners", [0, 1, 2])
def test_grpo_pays_the_winning_replies_and_learns_where_they_differ(grpo, scripted_model, winners):
    steps = grpo(scripted_model(lambda i, prompt: winning_reply(prompt) if i < winners else WRONG))
    assert [step["reward"] for step in steps] == [winners / 2] * 2
    assert [step["grad_norm"] > 0 for step in steps] == [winners == 1] * 2


def test_grpo_runs_a_real_model_and_warns_when_it_is_cut_off(grpo, chat_model, tmp_path):
    with pytest.warns(UserWarning, match="max_completion_length"):
        steps = grpo(chat_model, "--max_completion_length 4")
    assert [step["reward"] for step in steps] == [0, 0]
    assert (tmp_path / "out/model.safetensors").exists()


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    from inspect_ai import eval

    monkeypatch.chdir(ROOT / "examples")  # Inspect takes only relative paths

    def run(model, count, **options):
        options |= {"task_args": {"count": count}, "log_dir": str(tmp_path), "display": "none"}
        (log,) = eval("inspect_task.py", model, **options)
        assert (log.status, log.results.completed_samples) == ("success", count), log.error
        return log

    return run


@pytest.mark.parametrize(("reply_to", "accuracy"), [(winning_reply, 1), (lambda prompt: WRONG, 0)])
def test_inspect_scores_a_scripted_replier(inspect, reply_to, accuracy):
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def generate(messages, *others):
        output = ModelOutput.from_content("scripted", reply_to(messages[-1].text))
        output.usage = ModelUsage()  # or Inspect downloads a tokenizer to count with
        return output

    log = inspect(get_model("mockllm/model", custom_outputs=generate, memoize=False), 10)
    assert log.results.scores[0].metrics["accuracy"].value == accuracy
    assert log.eval.task_version == text.PROMPT_ID
    for sample in log.samples:
        game = text.game_of(sample.metadata["board"])
        assert text.score(game, sample.messages).won == accuracy  # Inspect's own objects


def test_inspect_runs_a_real_model(inspect, chat_model):
    log = inspect(
        f"hf/{chat_model}", 2, max_tokens=4, max_connections=2, model_args={"dtype": "float32"}
    )
    for sample in log.samples:
        assert sample.output.completion
        assert "no <answer>" in sample.scores["wins"].explanation
