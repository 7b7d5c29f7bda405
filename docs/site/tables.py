"""The docs' tables of settings and keywords, made from the docstrings that `--help` prints too.

A page marks the place of one with `<!-- fields of module:Class -->`.
"""

import dataclasses
import pkgutil
import re
from pathlib import Path
from typing import Any

from gaps_agents.settings import RECORDED, PPOSettings, Settings

_TABLE = re.compile(r"^(<!-- fields of (\S+) -->\n\n)(?:\|.*\n)*", re.MULTILINE)


def refresh_tables(page: Path, modules: Any) -> bool:
    """Write a page's tables anew from Griffe's `modules`, and return whether any changed."""
    old = page.read_text("utf-8")
    new = _TABLE.sub(lambda match: match[1] + _table(match[2], modules), old)
    if new != old:
        page.write_text(new, "utf-8")
    return new != old


def _table(name: str, modules: Any) -> str:
    """Another learner than PPO lists only the settings that its own class declares."""
    kind = pkgutil.resolve_name(name)
    source = modules[name.replace(":", ".")]
    members = source.all_members if kind is PPOSettings else source.members
    left_out = (*RECORDED, "rules") if issubclass(kind, Settings) else ()
    rows = ["| name | default | meaning |", "| --- | --- | --- |"]
    for field in dataclasses.fields(kind):
        if field.name in members and field.name not in left_out:
            has_default = field.default is not dataclasses.MISSING
            default = f"`{field.default!r}`".replace("'", '"') if has_default else "the id's"
            meaning = " ".join(members[field.name].docstring.value.split())
            rows.append(f"| `{field.name}` | {default} | {meaning} |")
    return "\n".join(rows) + "\n"
