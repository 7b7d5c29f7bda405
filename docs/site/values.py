"""A Griffe extension that spells out constants and type aliases in signatures, and links types."""

from dataclasses import fields, replace
from typing import Any

import griffe


class SpellOut(griffe.Extension):
    """`max_steps=STEP_LIMIT` becomes `max_steps=1000`, and `Verdict` its three literals."""

    def on_function(self, *, func: Any, loader: Any, **others: Any) -> None:
        func.returns = _spelled_out(func.returns, loader)
        for parameter in func.parameters:
            parameter.annotation = _spelled_out(parameter.annotation, loader)
            parameter.default = _spelled_out(parameter.default, loader)

    def on_attribute(self, *, attr: Any, loader: Any, **others: Any) -> None:
        attr.annotation = _spelled_out(attr.annotation, loader)


def _spelled_out(expression: Any, loader: Any) -> Any:
    if isinstance(expression, griffe.ExprName):
        try:
            found = loader.modules_collection[expression.canonical_path]
            found = found.final_target if found.is_alias else found
        except (KeyError, griffe.AliasResolutionError):  # It is another library's.
            return expression
        if found.is_attribute and found.parent.is_module:
            return _spelled_out(found.value, loader)
        # A class's entry is under the module that defines it, however it was imported.
        return griffe.ExprName(found.name, found.parent) if found.is_class else expression
    if isinstance(expression, list):
        return [_spelled_out(part, loader) for part in expression]
    if isinstance(expression, griffe.Expr) and not isinstance(expression, griffe.ExprKeyword):
        parts = {field.name: getattr(expression, field.name) for field in fields(expression)}
        return replace(expression, **{name: _spelled_out(parts[name], loader) for name in parts})
    return expression
