"""One generation of a file as a stream for h5py, whatever a writer does to the file meanwhile.

A writer saves a page before it overwrites it. So a reader first reads, and then looks whether any of
those pages has been saved. Once the file is open, neither waits for the other.
"""

import os
from io import FileIO, RawIOBase
from typing import Any

from .._error import Error
from . import flags
from .footer import DAMAGED, PAGE_BYTES, Footer, Generation, find_footer, pages_for, read_footer, size_of
from .overlay import Copy, Overlay, last_whole_generation

CHANGED_MEANWHILE = "the file has been edited while it was read, and no lock could tell its writer of that"


class Snapshot(RawIOBase):
    """The last commit of an open file. It stays the same until that file is closed."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self._position = 0
        flags.keep_other_tools_from_writing(file)
        while not self._pin_last_commit():
            pass
        self._forget_journal()

    @property
    def size(self) -> int:
        return self._generation.length

    @property
    def has_journal(self) -> bool:
        return self._first_footer is not None

    def _pin_last_commit(self) -> bool:
        """Asks the writer to keep the last commit, and tells whether it was asked in time."""
        self._first_write_time = self._write_time()
        footer = find_footer(self._file)
        is_sound = flags.is_raised(self._file, flags.JOURNAL_IS_SOUND)
        size = size_of(self._file)
        if footer is None:
            generation = Generation(0, size, pages_for(size))
        elif is_sound:
            generation = footer.committed
        else:
            try:
                generation = last_whole_generation(self._file, footer)
            except Error:
                # A writer that has started meanwhile makes the journal look damaged.
                if find_footer(self._file) != footer:
                    return False
                raise
        self._generation = generation
        self._first_footer = footer
        self._is_pinned = flags.raise_flag(self._file, flags.READERS + generation.number)

        # A writer looks for readers after each commit, so the flag must be up before the next one.
        now = find_footer(self._file)
        if footer is None or now is None:
            is_in_time = footer is None and now is None and size_of(self._file) == size
        else:
            is_in_time = now == footer or (is_sound and now.committed == footer.committed)
        if self._is_pinned and not is_in_time:
            flags.lower_flag(self._file, flags.READERS + generation.number)
        return is_in_time

    def _write_time(self) -> int:
        return os.fstat(self._file.fileno()).st_mtime_ns

    def _forget_journal(self) -> None:
        self._overlay = Overlay(self._file, self._generation)
        self._overlay_footer: Footer | None = None

    def _footer(self) -> Footer | None:
        """Returns the footer that the file has now."""
        # An edit can come and go between two reads and leave no journal behind.
        if not self._is_pinned and self._write_time() != self._first_write_time:
            raise Error(CHANGED_MEANWHILE)
        if self._first_footer is None and size_of(self._file) == self.size:
            return None
        footer = read_footer(self._file)
        is_kept = self._is_pinned and footer is not None
        if not is_kept and footer != self._first_footer:
            raise Error(CHANGED_MEANWHILE)
        return footer

    def _catch_up(self) -> None:
        """Brings the overlay up to date with the journal."""
        footer = self._footer()
        while footer is not None:
            # The next edit may fill the slots that are not kept, and leave the footer as it was.
            if footer.kept == footer.used and footer == self._overlay_footer:
                return
            self._overlay.update(footer)
            now = self._footer()
            # If the journal has moved meanwhile, its old place may have held anything.
            if now is not None and now.area == footer.area:
                self._overlay_footer = footer
                return
            footer = now

    def read_at(self, offset: int, buffer: memoryview) -> None:
        """Fills a buffer with bytes that lie within the snapshot."""
        self._read_from_file(offset, buffer)
        pages = range(offset // PAGE_BYTES, pages_for(offset + len(buffer)))
        failed: list[Copy] | None = None
        while True:
            self._catch_up()
            copies = self._overlay.copies_in(pages)
            if self._lay_over(copies, offset, buffer):
                return
            if copies == failed:
                raise Error(DAMAGED)
            # The journal has moved, or a writer whose disk was full has used a slot again.
            failed = copies
            self._forget_journal()
            self._read_from_file(offset, buffer)

    def _read_from_file(self, offset: int, buffer: memoryview) -> None:
        self._file.seek(offset)
        while buffer:
            count = self._file.readinto(buffer)
            if not count:
                raise Error("the file has been cut short while it was read")
            buffer = buffer[count:]

    def _lay_over(self, copies: list[Copy], offset: int, buffer: memoryview) -> bool:
        """Puts saved pages into a buffer, and tells whether all of them were still there."""
        for copy in copies:
            saved = copy.read(self._file)
            if saved is None:
                return False
            page_start = copy.page * PAGE_BYTES
            start = max(offset, page_start)
            stop = min(offset + len(buffer), page_start + PAGE_BYTES)
            buffer[start - offset : stop - offset] = saved[start - page_start : stop - page_start]
        return True

    def readinto(self, buffer: Any, /) -> int:
        view = memoryview(buffer).cast("B")
        count = max(0, min(len(view), self.size - self._position))
        if count:
            self.read_at(self._position, view[:count])
        # libhdf5 expects zeros beyond the end of a file.
        view[count:] = bytes(len(view) - count)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}
        self._position = origins[whence] + offset
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
