"""The docs' Python and commands run, and their links lead somewhere."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import tyro
from support import BOARD, ROOT, SAMPLES

import gaps_agents

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
# These come after a command's own flags, so that it ends in seconds.
SMALL_RUN = "--steps 256 --envs 16 --rollout-steps 8 --batch-size 32 --validation-games 2"
SMALLER = {
    "train": f"{SMALL_RUN} --test-games 2 --threads 1",
    "sweep": f"{SMALL_RUN} --seeds 0 1 --workers 1",
    "evaluate": "--games 4 --workers 1",
    "benchmark": "--games 2 --envs GapsPuzzle-5-v0 --workers 1",
    "analyse": "--nodes 1000",
    "dataset": "--games 2 --workers 1",
    "solve": "--nodes 1000",
    "tasks": "--count 1 --workers 1",
}
# These need a screen, a cluster, minutes, or runs that the page only mentions.
ONLY_PARSED = r"gaps (play|puzzles|tune)|--ray|--retry|:10000|tables=|\?|dqn|theirs|replay \S+$"


def each_page(but=None):
    pages = [page for page in PAGES if page.name != but]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_python_of(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)


@pytest.mark.long
@each_page(but="jax.md")  # test_jax.py runs that one
def test_its_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python_of(page)


class Parsed(BaseException):
    pass


def commands_of(page):
    text = re.sub(r"python (train|evaluate)\.py", r"gaps \1", page.read_text())
    text = re.sub(r"(?<= )agents/", f"{Path(gaps_agents.__file__).parent}/", text)
    return [line.strip() for line in re.findall(r"^gaps [^#>\n]*", text, re.MULTILINE)]


def lay_out_files_for(page):
    text = page.read_text()
    for source, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", text, re.DOTALL):
        Path(name).write_text(source)
    Path("board.txt").write_text(BOARD)
    shutil.copytree(ROOT / "examples", "examples")
    for folder in ("runs/a", "runs/sweep/a"):
        if f"--out {folder}" not in text:
            shutil.copytree(SAMPLES / "66d0db5/ppo-1", folder)


@pytest.mark.long
@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_its_commands_run(page, gaps, monkeypatch):
    def parse_and_stop(*arguments, parse=tyro.cli, **keywords):
        raise Parsed(parse(*arguments, **keywords))

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("datasets").resolve()))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    lay_out_files_for(page)
    for line in commands_of(page):
        _, name, *words = shlex.split(re.sub(r"--minutes \d+", "", line))
        if re.search(ONLY_PARSED, line):
            with monkeypatch.context() as patched:
                patched.setattr(tyro, "cli", parse_and_stop)
                with pytest.raises(Parsed):
                    gaps(name, *words)
        else:
            finished = gaps(name, *words, *SMALLER.get(name, "").split())
            assert finished.status == 0, f"{line}\n{finished.err}"


@pytest.mark.skipif(not (ROOT / "gaps_env").exists(), reason="some lead into the sources")
@each_page()
def test_its_links_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
