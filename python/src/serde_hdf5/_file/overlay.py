"""An earlier generation of a file, as the saved pages that stand in for the file's own."""

from io import FileIO
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from .._error import Error
from .footer import DAMAGED, LABEL, PAGE_BYTES, Area, Footer, Generation, read_at


class Copy(NamedTuple):
    """A slot of the journal, with its label."""

    area: Area
    slot: int
    page: int
    generation: int
    checksum: int

    def read(self, file: FileIO) -> bytes | None:
        """Returns the saved page, or `None` if the slot does not hold what the label says."""
        saved = read_at(file, self.area.page_offset(self.slot), PAGE_BYTES)
        seed = xxh3_64_intdigest(LABEL.pack(self.area.serial, self.page, self.generation))
        if xxh3_64_intdigest(saved, seed=seed) != self.checksum:
            return None
        return saved


class Overlay:
    """The first copy of each page that has been saved since a generation."""

    def __init__(self, file: FileIO, generation: Generation) -> None:
        self.copies: dict[int, Copy] = {}
        self._file = file
        self._generation = generation
        self._area: Area | None = None
        # The slots before this one have been looked through, and will not change.
        self._settled_slots = 0

    def update(self, footer: Footer) -> None:
        """Takes in what has been saved since the last update."""
        if footer.area != self._area:
            self.copies = {}
            self._area = footer.area
            self._settled_slots = 0

        count = max(0, footer.used - self._settled_slots)
        labels = read_at(self._file, footer.area.label_offset(self._settled_slots), count * LABEL.size)
        # The file ends early only if the journal has moved meanwhile, which the caller finds out.
        labels = labels.ljust(count * LABEL.size, b"\0")
        for slot, label in enumerate(LABEL.iter_unpack(labels), self._settled_slots):
            copy = Copy(footer.area, slot, *label)
            is_in_time = self._generation.number <= copy.generation <= footer.committed.number
            is_needed = copy.page < self._generation.pages and copy.page not in self.copies
            if is_in_time and is_needed and copy.read(self._file) is not None:
                self.copies[copy.page] = copy
        self._settled_slots = footer.kept

    def copies_in(self, pages: range) -> list[Copy]:
        if len(pages) < len(self.copies):
            return [self.copies[page] for page in pages if page in self.copies]
        return sorted(copy for page, copy in self.copies.items() if page in pages)

    def page_hash(self, page: int) -> int:
        """Hashes a page as it was in the generation. No writer may be at work."""
        if page not in self.copies:
            return xxh3_64_intdigest(read_at(self._file, page * PAGE_BYTES, PAGE_BYTES), seed=page)
        saved = self.copies[page].read(self._file)
        if saved is None:
            raise Error(DAMAGED)
        return xxh3_64_intdigest(saved, seed=page)


def last_whole_generation(file: FileIO, footer: Footer) -> Generation:
    """Returns the last commit of a stopped writer, unless a power cut kept a part of it from the disk."""
    if footer.committed == footer.synced:
        return footer.committed
    synced = Overlay(file, footer.synced)
    synced.update(footer)
    committed = Overlay(file, footer.committed)
    committed.update(footer)

    digest = 0
    for page in synced.copies:
        digest += committed.page_hash(page) - synced.page_hash(page)
    for page in range(footer.synced.pages, footer.committed.pages):
        digest += committed.page_hash(page)
    if digest % (1 << 64) == footer.digest:
        return footer.committed
    return footer.synced
