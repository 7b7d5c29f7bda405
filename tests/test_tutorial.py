"""The notebook as it is stored. `make test-tutorial` runs it."""

import json
import re

from support import ROOT

FILE = ROOT / "examples/tutorial.ipynb"
CELLS = [cell for cell in json.loads(FILE.read_bytes())["cells"] if cell["cell_type"] == "code"]


def test_it_is_small_and_holds_one_clean_run():
    assert FILE.stat().st_size < 1_000_000
    assert [cell["execution_count"] for cell in CELLS] == list(range(1, len(CELLS) + 1))
    outputs = [output for cell in CELLS for output in cell["outputs"]]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 5
    assert not [one for one in outputs if one.get("name") == "stderr" or "traceback" in one]


def test_it_imports_documented_names_alone():
    docs = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    code = "\n".join("".join(cell["source"]) for cell in CELLS)
    imports = re.findall(r"from (gaps_\S+) import (.*)", code)
    names = {name for module, listed in imports for name in (module, *listed.split(", "))}
    assert len(names) > 10
    assert not [name for name in names if not re.search(rf"\b{name}\b", docs)]
