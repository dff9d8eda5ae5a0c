"""Linking up the nodes of a tree that is stored as a table."""

from typing import Any

from .._error import Error
from .._marks import NODE_FORM, Boxed, mark, marks_of, some, with_marks
from .._values import Pairs, Row, Some


def link_nodes(nodes: list[Any], root_count: int) -> list[Any]:
    """Replaces each row number with its node, and returns the roots."""
    if root_count > len(nodes):
        raise Error(f"{len(nodes)} nodes cannot hold {root_count} roots")
    unclaimed: dict[int, Any] = {}

    def resolve(value: Any) -> Any:
        if isinstance(value, Row):
            if value.number < root_count or value.number not in unclaimed:
                raise Error(f"row {value.number} of the tree cannot be pointed to from here")
            return unclaimed.pop(value.number)
        if not isinstance(value, dict | list | Some | Boxed) or marks_of(value).shared:
            return value
        if isinstance(value, Some):
            return some(resolve(value.value))
        if isinstance(value, Boxed):
            return mark(resolve(value.value), marks_of(value))
        if isinstance(value, Pairs):
            value[:] = [(resolve(key), resolve(item)) for key, item in value]
        elif isinstance(value, list):
            value[:] = [resolve(item) for item in value]
        else:
            for name, item in value.items():
                value[name] = resolve(item)
        return value

    # Children follow their parents, so going backwards needs no recursion however deep the tree is.
    for number in reversed(range(len(nodes))):
        unclaimed[number] = _as_node(resolve(nodes[number]))
    return [unclaimed[number] for number in range(root_count)]


def _as_node(value: Any) -> Any:
    """Marks a node, so that a save makes a table of the tree again and not a group of each node."""
    marks = marks_of(value)
    if isinstance(value, dict) and marks.form is None and not marks.shared:
        return with_marks(value, marks._replace(form=NODE_FORM))
    return value
