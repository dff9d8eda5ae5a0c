"""Recognising dicts that fit one table."""

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from .._columns import Column, Masked, Records, Values

# Dicts are maps and not records if their table would be this many times as large as their entries.
MAX_SPARSENESS = 8
MAX_VARYING_FIELDS = 64


def are_variants(items: list[Any]) -> bool:
    """Tells whether the items look like several variants of an enum: names, and dicts of one entry."""
    unit_names = set()
    data_names: set[str] = set()
    for item in items:
        if type(item) is str:
            unit_names.add(item)
        elif type(item) is dict and len(item) == 1:
            data_names.update(item)
        else:
            return False
    all_names = unit_names | data_names
    if not 0 < len(data_names) <= MAX_VARYING_FIELDS or len(all_names) < 2:
        return False
    return unit_names.isdisjoint(data_names) and "\0" not in "".join(all_names)


def as_records(rows: list[dict[str, Any]]) -> Records | None:
    """Returns the dicts as columns, unless that loses the order of their keys or leaves mostly gaps."""
    key_orders = list(dict.fromkeys(map(tuple, rows)))
    if len(key_orders) == 1:
        return Records(len(rows), {name: Values(list(map(itemgetter(name), rows))) for name in key_orders[0]})

    field_names = _common_order(key_orders)
    if field_names is None:
        return None
    is_mostly_gaps = len(field_names) * len(rows) > MAX_SPARSENESS * sum(map(len, rows))
    if is_mostly_gaps and len(field_names) > MAX_VARYING_FIELDS:
        return None
    return Records(len(rows), {name: _field(rows, name) for name in field_names})


def _common_order(key_orders: list[tuple[str, ...]]) -> list[str] | None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for keys in key_orders:
        for key in keys:
            sorter.add(key)
        for earlier, later in pairwise(keys):
            sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        return None


def _field(rows: list[dict[str, Any]], name: str) -> Column:
    values = Values([row[name] for row in rows if name in row])
    if len(values) == len(rows):
        return values
    has = np.array([name in row for row in rows])
    return Masked(values, has, ~has)
