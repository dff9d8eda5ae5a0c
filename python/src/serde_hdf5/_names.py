"""The names that the format reserves, and how a user's names are kept apart from them."""

import re

FILETYPE_PREFIX = "serde-hdf5/"
FILETYPE_1 = "serde-hdf5/1"
# A file says this only if it holds 8-bit floats.
FILETYPE_2 = "serde-hdf5/2"

KINDS = frozenset({"sequence", "map", "some", "value", "tree", "list", "enum", "mixed"})
SPARSE_VECTOR_FORMS = frozenset({"sparse", "sprs-vector"})
SPARSE_MATRIX_FORMS = frozenset({"sprs-matrix", "nalgebra-sparse"})
ARRAY_FORMS = frozenset(
    {
        "matrix",
        "tensor",
        "ndarray",
        "faer",
        "smartcore-by-rows",
        "smartcore-by-columns",
        "smartcore-0.2",
        "burn",
        "burn-bool",
        "nalgebra",
        "nalgebra-fixed-columns",
        "nalgebra-fixed-rows",
        "nalgebra-fixed",
    }
)
OTHER_FORMS = frozenset({"bytes", "text", "link", "attributed", "shared", "tuple", "row"})
FORMS = SPARSE_VECTOR_FORMS | SPARSE_MATRIX_FORMS | ARRAY_FORMS | OTHER_FORMS

# What stands beside a member has one of these in front of the member's stored name.
SOME_MASK = "$some."
HAS_MASK = "$has."
REFERENCED = "$refs."
DESCRIPTION = "$doc."

ESCAPED = "$="
# libhdf5 accepts attribute names of 64 KiB, and can then no longer list them.
MAX_NAME_BYTES = 60_000


def escape(name: str) -> str:
    """Returns the stored name for a user's name."""
    is_valid_in_hdf5 = name not in ("", ".") and "/" not in name and "\0" not in name
    if is_valid_in_hdf5 and not name.startswith("$"):
        return name
    # The percent sign comes first, because the other replacements add more of them.
    return ESCAPED + name.replace("%", "%25").replace("/", "%2F").replace("\0", "%00")


def escape_in_root(name: str) -> str:
    """Does the same in the root group, where `filetype` is taken."""
    if name == "filetype":
        return ESCAPED + name
    return escape(name)


def unescape(stored: str) -> str:
    """Returns the user's name for a stored name."""
    if not stored.startswith(ESCAPED):
        return stored
    return re.sub("%(25|2F|00)", lambda code: chr(int(code[1], 16)), stored.removeprefix(ESCAPED))


def fits(name: str) -> bool:
    """Tells whether a user's name is short enough for HDF5."""
    return len(escape(name).encode()) <= MAX_NAME_BYTES


def own_members(stored_names: list[str]) -> dict[str, str]:
    """Maps the user's names to the stored ones, in an object of our format."""
    members = {}
    for stored in stored_names:
        if stored.startswith(ESCAPED) or not stored.startswith("$"):
            members[unescape(stored)] = stored
    return members


def foreign_members(stored_names: list[str]) -> dict[str, str]:
    """Does the same in another tool's object, whose own names may start with `$`."""
    siblings = set(stored_names)
    members = {}
    for stored in stored_names:
        prefix, dot, owner = stored.partition(".")
        if prefix + dot in (SOME_MASK, HAS_MASK, REFERENCED, DESCRIPTION) and owner in siblings:
            continue
        name = unescape(stored)
        if escape(name) != stored:
            name = stored
        members[name] = stored
    return members
