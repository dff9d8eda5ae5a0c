"""Laying trees out as one table of nodes."""

from typing import Any

from .._values import Pairs, Row, Some
from .parts import Labelled, Node


def table_of_nodes(roots: list[Node]) -> list[dict[str, Any]]:
    """Returns the roots and then their descendants level by level, with row numbers in place of children."""
    queue = list(roots)

    def number_children(value: Any) -> Any:
        if isinstance(value, Node):
            queue.append(value)
            return Row(len(queue) - 1)
        if isinstance(value, dict):
            return type(value)({name: number_children(item) for name, item in value.items()})
        if isinstance(value, Pairs):
            return Pairs((number_children(key), number_children(item)) for key, item in value)
        if isinstance(value, list):
            return [number_children(item) for item in value]
        if isinstance(value, Some):
            return Some(number_children(value.value))
        if isinstance(value, Labelled):
            return Labelled(value.marker, value.label, number_children(value.value))
        return value

    # The queue grows while it is walked.
    return [number_children(node.fields) for node in queue]
