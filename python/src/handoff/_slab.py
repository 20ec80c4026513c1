"""Slabs, and the ranges of them that must not change."""

from __future__ import annotations

import bisect
import ctypes
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ._segment import Segment

if TYPE_CHECKING:
    from ._account import Account

ALIGN = 64


def tier(size: int) -> int:
    """Sizes of one tier share slabs, so that a small buffer does not pin a huge slab."""
    return (((size - 1) >> 16).bit_length() + 1) // 2


class Slab:
    """Stays while it has a hold or a source. Its sources are the pool and the peers that have announced it."""

    def __init__(self, identity: bytes, segment: Segment) -> None:
        self.identity, self.segment, self.size = identity, segment, segment.mapping.size
        self.tier: int | None = None  # None unless we allocate from it
        self.gaps = [(0, self.size)]  # free ranges, in order
        self.announcers: list[Account] = []  # oldest first
        self.stale = False  # the oldest source, on which our own announcements rest, has gone
        self.shown_to: set[Account] = set()
        self.holds = 0
        self.lent: dict[int, Hold] = {}  # by origin
        self.idle_since = 0.0
        self._array: Any = type("Anchor", (ctypes.Array,), {"_type_": ctypes.c_ubyte, "_length_": self.size})

    def anchor(self) -> Any:
        """Return a new object that exposes the slab. Every view that derives from it keeps it, and the mapping."""
        anchor = self._array.from_address(self.segment.mapping.address)
        anchor.mapping = self.segment.mapping
        # In a cycle, the collector would report it dead before the finalizers that can still read it have run.
        ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(anchor))
        return anchor

    def discard(self) -> None:
        """Let go of the memory now, whatever stale records still refer to this."""
        self.segment.release()
        del self.segment

    def take(self, size: int) -> int | None:
        for i, (start, end) in enumerate(self.gaps):
            if end - start >= size:
                self.gaps[i : i + 1] = [(start + size, end)] if end - start > size else []
                return start
        return None

    def give(self, start: int, end: int) -> None:
        first = last = bisect.bisect(self.gaps, (start, end))
        if first > 0 and self.gaps[first - 1][1] == start:
            first -= 1
            start = self.gaps[first][0]
        if last < len(self.gaps) and self.gaps[last][0] == end:
            end = self.gaps[last][1]
            last += 1
        self.gaps[first:last] = [(start, end)]


@dataclass(slots=True, eq=False)
class Hold:
    """A block that we allocated, or a buffer that we borrowed. It lasts while it has views or loans."""

    slab: Slab
    offset: int
    length: int
    origin: int
    block: int = 0  # the length with padding, if it is our own
    lender: Account | None = None
    loan: int = 0
    retired: bool = field(default=False, init=False)
    users: int = field(default=0, init=False)
