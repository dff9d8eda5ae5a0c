"""Where the format's markers count, and which names of an object are a user's."""

from .. import _names as names
from .._error import Error
from .._marks import Marks
from .stored import Object

# The member that shows a group of each kind to be ours.
TELLING_MEMBERS = {
    "sequence": "0",
    "map": "keys",
    "some": "value",
    "value": "value",
    "tree": "nodes",
    "list": "offsets",
    "enum": "$tag",
    "mixed": "$tag",
}


def recognize(stored: Object) -> None:
    """Checks an object's format version, and notes whether it is ours."""
    for marker in ("filetype", "$filetype"):
        filetype = _own_filetype(stored, marker)
        if filetype in (names.FILETYPE_1, names.FILETYPE_2):
            stored.is_ours = True
            del stored.attribute_names[marker]
        elif filetype is not None:
            raise Error(f"the format {filetype!r} is unknown; a newer serde-hdf5 may read it")
    if not stored.is_ours:
        stored.is_ours = _has_our_markers(stored)


def _own_filetype(stored: Object, marker: str) -> str | None:
    # Below our root, `filetype` is a name like any other.
    if marker == "filetype" and stored.is_ours:
        return None
    filetype = stored.text_marker(marker)
    if filetype is not None and filetype.startswith(names.FILETYPE_PREFIX):
        return filetype
    return None


def _has_our_markers(stored: Object) -> bool:
    """Tells whether an object in another tool's file was copied from one of ours."""
    if not any(name.startswith("$") for name in stored.attribute_names):
        return False
    members = stored.attribute_names | stored.link_names
    kind = stored.text_marker("$kind")
    if stored.is_group and kind in TELLING_MEMBERS and TELLING_MEMBERS[kind] in members:
        return True
    if stored.text_marker("$form") in names.FORMS or stored.number_marker("$shared") in (0, 1):
        return True
    order = (stored.text_marker("$order") or "").split("/")
    if len(order) > 1 and order[0] in members:
        return True
    rows = stored.number_marker("$rows")
    return rows is not None and _has_length(stored, rows)


def _has_length(stored: Object, rows: int) -> bool:
    candidates = [stored, *map(stored.follow, stored.link_names)]
    for candidate in candidates:
        if isinstance(candidate, Object) and candidate.shape and candidate.shape[0] == rows:
            return True
    return False


def marks_on(stored: Object) -> Marks:
    return Marks(type_name=stored.text_marker("$type"), version=stored.number_marker("$version"))


def members_of(stored: Object) -> dict[str, str]:
    """Maps the user's names of an object's attributes and links, in their order, to the stored names."""
    stored_names = [*stored.attribute_names, *stored.link_names]
    if not stored.is_ours:
        members = names.foreign_members(stored_names)
        marks = marks_on(stored)
        if marks.type_name is not None:
            del members["$type"]
        if marks.version is not None:
            del members["$version"]
        return members

    present = set(stored_names)
    order = (stored.text_marker("$order") or "").split("/")
    listed = [name for name in order if name in present]
    return names.own_members(listed + stored_names)
