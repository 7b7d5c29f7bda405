"""The docs' Python and commands run, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tyro
from support import BOARD, ROOT, SAMPLES

import gaps_agents
import gaps_env

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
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
ONLY_PARSED = r"gaps (play|puzzles|tune)|--ray|--retry|:10000|tables=|\?|replay \S+$"


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_python_of(page):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, names)


@pytest.mark.long
@each_of([page for page in PAGES if page.name != "jax.md"])  # test_jax.py runs that one
def test_its_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files_of(page.read_text())
    run_python_of(page)


class Parsed(BaseException):
    pass


def commands_of(page):
    text = re.sub(r"python (train|evaluate)\.py", r"gaps \1", page.read_text())
    text = re.sub(r"(?<= )agents/", f"{Path(gaps_agents.__file__).parent}/", text)
    return [line.strip() for line in re.findall(r"^gaps [^#>\n]*", text, re.MULTILINE)]


def write_files_of(text):
    """A block that starts with a file's name is that file."""
    for source, name in re.findall(r"```\w+\n(# (\S+\.\w+)\n.*?)```", text, re.DOTALL):
        Path(name).write_text(source)
        sys.modules.pop(Path(name).stem, None)  # Another page may have a file of that name.


def lay_out_files_for(page):
    text = page.read_text()
    if page.name == "results.md":  # The leaderboard has that page's heuristic.
        write_files_of((ROOT / "docs/planning.md").read_text())
    write_files_of(text)
    Path("board.txt").write_text(BOARD)
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "docs/data", "docs/data")
    for folder in ("runs/a", "runs/sweep/a"):
        if f"--out {folder}" not in text:
            shutil.copytree(SAMPLES / "66d0db5/ppo-1", folder)


@pytest.mark.long
@each_of(list(filter(commands_of, PAGES)))
def test_its_commands_run(page, gaps, monkeypatch):
    def parse_and_stop(*arguments, parse=tyro.cli, **keywords):
        raise Parsed(parse(*arguments, **keywords))

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("datasets").resolve()))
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


@pytest.mark.long
@each_of(GUIDES)
def test_a_guide_leads_from_an_empty_folder_to_a_win_rate(page, gaps, capsys):
    text = re.sub(r"--minutes \d+", "", page.read_text())
    text = text.replace('"steps": 500_000', '"steps": 1, "validation_games": 2, "threads": 1')
    write_files_of(text)
    shown = ""
    for line in re.findall(r"^(?:gaps|python|torchrun) (?!.*(?:HOST|HEAD)).*", text, re.MULTILINE):
        command, _, file = line.partition(" > ")
        program, *words = shlex.split(command, comments=True)
        if program == "python":
            runpy.run_path(*words)
            shown = capsys.readouterr().out
        elif program == "torchrun":
            words += f"{SMALL_RUN} --test-games 0 --envs 128 --batch-size 128".split()
            subprocess.run([sys.executable, "-m", "torch.distributed.run", *words], check=True)
        else:
            smaller = SMALLER.get(words[0], "")
            if "my_learner" in line:  # which has none of PPO's settings
                smaller = re.sub(r"--(rollout-steps|batch-size) \d+", "", smaller)
            finished = gaps(*words, *smaller.split())
            assert finished.status == 0, f"{line}\n{finished.err}"
            shown = finished.out
        if file:
            Path(file).write_text(shown)
    assert re.search(r"\d\.\d+%", shown)
    assert "95% interval" in shown


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {gaps_env.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"{{Version {gaps_env.__version__}}}" in (ROOT / "docs/citing.md").read_text()
    assert f"\n## {gaps_env.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.skipif(not (ROOT / "gaps_env").exists(), reason="some lead into the sources")
@each_of(PAGES + GUIDES)
def test_its_links_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
