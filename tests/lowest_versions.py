"""Print pip constraints that hold each package to the lowest version that pyproject.toml allows."""

import re
import tomllib
from itertools import chain
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for wanted in chain(project["dependencies"], *project["optional-dependencies"].values()):
        if bound := re.match(r"([\w-]+).*>=([\d.]+)", wanted):
            print(f"{bound[1]}=={bound[2]}")
