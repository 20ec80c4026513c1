"""Who holds which bytes of a Node's shared memory. One lock guards it, and the Node's connections too."""

import contextlib
import queue
import secrets
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ._buffer import Buffer
from ._deadline import Deadline
from ._errors import BudgetTimeoutError, ClosedError, InvalidError, NoSpaceError
from ._segment import Strategy
from ._slab import ALIGN, Hold, Slab, tier

IDLE_TIME = 10.0
_REST = 0.002  # of the janitor, so that a busy program does not wake it, and lose the GIL, for every Buffer
_FIRST_SLAB = 1 << 20
_AMPLE_SLAB = 32 << 20


@dataclass
class Stats:
    """A Node's memory, in bytes, as in Go."""

    strategy: str
    slab_bytes: int = 0
    in_use_bytes: int = 0
    lent_bytes: int = 0
    borrowed_bytes: int = 0
    retired_bytes: int = 0


class _Watch(weakref.ref[object]):
    """Tells when the last view of a Buffer has gone."""

    __slots__ = ("hold",)
    hold: Hold


class Ledger:
    def __init__(self, strategy: Strategy, budget: int) -> None:
        self.strategy, self.budget = strategy, budget
        # Never re-entered. But unlike a Lock's, its return after a wait cannot be interrupted, and it knows its owner.
        self.lock: Any = threading.RLock()
        self.changed = threading.Condition(self.lock)
        self.closed = self.forked = False
        self.sole_user = False  # so an alloc that only this process could end fails instead
        self.stats = Stats(strategy.name)
        self.slabs: dict[bytes, Slab] = {}
        self._pool: list[Slab] = []
        self._growing = False
        self._last_origin = 0
        # A view can die anywhere, even under the lock, so its callback only queues it. That is C code, which a
        # KeyboardInterrupt cannot break into.
        self._watches: dict[int, _Watch] = {}
        self._dead: queue.SimpleQueue[_Watch | None] = queue.SimpleQueue()
        self._janitor = threading.Thread(target=self._tidy, name="handoff janitor", daemon=True)
        self._janitor.start()

    def check_open(self) -> None:
        if self.closed:
            raise ClosedError("the Node belongs to the parent process" if self.forked else "the Node is closed")

    @contextlib.contextmanager
    def unlocked(self) -> Iterator[None]:
        state = self.lock._release_save()
        try:
            yield
        finally:
            self.lock._acquire_restore(state)

    def may_close(self, close: Callable[[], None]) -> bool:
        """Tell whether close can run here. A finalizer or signal handler may have broken into our own code."""
        if self.forked or sys.is_finalizing():  # our threads have gone, and the OS will do the rest
            return False
        if self.lock._is_owned() or threading.current_thread().name.startswith("handoff "):
            threading.Thread(target=close).start()
            return False
        return True

    def snapshot(self) -> Stats:
        with self.lock:
            self.reap()
            return replace(self.stats)

    def view(self, hold: Hold, offset: int, length: int, writable: bool) -> Buffer:
        anchor = hold.slab.anchor()
        watch = _Watch(anchor, self._dead.put)
        watch.hold = hold
        hold.users += 1
        self._watches[id(watch)] = watch
        data = memoryview(anchor).cast("B")[offset : offset + length]
        return Buffer(data if writable else data.toreadonly(), self, hold, offset)

    def reap(self) -> None:
        """Act on every dead view now, rather than when the janitor runs."""
        for watch in [watch for watch in self._watches.values() if watch() is None]:
            self._bury(watch)

    def bury_queued(self) -> None:
        """Do the janitor's work while it rests."""
        while not self._dead.empty():
            try:
                watch = self._dead.get_nowait()
            except queue.Empty:  # the janitor was quicker
                return
            if watch is None:  # that is meant to wake it
                self._dead.put(None)
                return
            self._bury(watch)

    def _bury(self, watch: _Watch | None) -> None:
        if watch is not None and self._watches.pop(id(watch), None) is not None:
            self.let_go(watch.hold)

    def _tidy(self) -> None:
        """Go on after close while views remain, since the last of them frees its slab."""
        next_look = None
        while not self.closed or self._watches:
            watch = None
            with contextlib.suppress(queue.Empty):
                watch = self._dead.get(timeout=next_look and max(next_look - time.monotonic(), 0))
            with self.lock:
                self._bury(watch)
                del watch
                self.bury_queued()
                if next_look is None or next_look <= time.monotonic():
                    next_look = self._evict_idle()
            time.sleep(_REST)

    def _evict_idle(self) -> float | None:
        """Return when to look again."""
        for slab in [slab for slab in self._pool if not slab.holds]:
            if time.monotonic() - slab.idle_since >= IDLE_TIME:
                self._evict(slab)
        return time.monotonic() + IDLE_TIME / 10 if self._pool else None

    def alloc(self, size: int, deadline: Deadline) -> Buffer:
        if size < 0:
            raise InvalidError("the size is negative")
        if size > self.budget:
            raise NoSpaceError(f"{size} bytes are more than the whole budget of {self.budget}; raise max_memory")
        need = min(-(-size // ALIGN) * ALIGN, self.budget)
        with self.lock:
            self.check_open()
            if size == 0:
                return Buffer(memoryview(bytearray()))
            self.bury_queued()
            slab, offset = self._take(need, any_tier=False) or self._find_room(need, deadline)
            self._last_origin = self._last_origin % 0xFFFFFFFF + 1
            slab.holds += 1
            self.stats.in_use_bytes += size
            return self.view(Hold(slab, offset, size, self._last_origin, block=need), offset, size, writable=True)

    def _take(self, need: int, any_tier: bool) -> tuple[Slab, int] | None:
        wanted = tier(need)
        for slab in reversed(self._pool):
            if (any_tier or slab.tier == wanted) and (offset := slab.take(need)) is not None:
                return slab, offset
        return None

    def _find_room(self, need: int, deadline: Deadline) -> tuple[Slab, int]:
        while True:
            self.reap()
            found = self._take(need, any_tier=False)
            if not found and not self._growing and self._free_budget(need):
                self._grow(need)
            if found := found or self._take(need, any_tier=False) or self._take(need, any_tier=not self._growing):
                return found
            full = f"the budget of {self.budget} bytes is full; release buffers or raise max_memory"
            try:
                deadline.check("memory")
            except TimeoutError:
                raise BudgetTimeoutError(f"timed out: {full}") from None
            hopeless = self.sole_user and not self.stats.lent_bytes and not self._growing
            if not self.changed.wait(min(deadline.left() or 1, 1)) and hopeless:
                raise NoSpaceError(f"no release can come: {full}")
            self.check_open()

    def _free_budget(self, need: int) -> bool:
        empty = [slab for slab in self._pool if not slab.holds]
        if self.stats.slab_bytes - sum(slab.size for slab in empty) + need > self.budget:
            return False
        while self.stats.slab_bytes + need > self.budget:
            self._evict(empty.pop())
        return True

    def _grow(self, need: int) -> None:
        """Add a slab. They grow geometrically, but a shared one stays within an eighth of the budget."""
        present = sum(slab.size for slab in self._pool if slab.tier == tier(need))
        size = min(max(_FIRST_SLAB, present // 2), max(_AMPLE_SLAB, 64 * need), self.budget // 8)
        size = need * max(1, min(size, self.budget - self.stats.slab_bytes) // need)
        self._growing = True
        try:
            with self.unlocked():
                try:
                    segment = self.strategy.create(size)
                except NoSpaceError:
                    segment = self.strategy.create(need)
        finally:
            self._growing = False
            self.changed.notify_all()
        if self.closed:
            segment.release()
            self.check_open()
        slab = Slab(secrets.token_bytes(16), segment)
        slab.tier, slab.idle_since = tier(need), time.monotonic()
        self.slabs[slab.identity] = slab
        self._pool.append(slab)
        self.stats.slab_bytes += slab.size
        self._dead.put(None)  # the janitor must start to look for idle slabs

    def retire(self, hold: Hold) -> None:
        """Record that some process may read hold for ever."""
        hold.retired = True
        if hold.block and hold.slab.tier is not None:
            self.stats.retired_bytes += hold.slab.size
            self._evict(hold.slab)

    def let_go(self, hold: Hold) -> None:
        hold.users -= 1
        if hold.users:
            return
        slab = hold.slab
        if slab.lent.get(hold.origin) is hold:
            del slab.lent[hold.origin]
        if hold.lender:
            self.stats.borrowed_bytes -= hold.length
            hold.lender.give_back(hold.loan, hold.retired)
        else:
            self.stats.in_use_bytes -= hold.length
            slab.give(hold.offset, hold.offset + hold.block)
            slab.idle_since = time.monotonic()
            self.changed.notify_all()
        slab.holds -= 1
        self.settle(slab)

    def _evict(self, slab: Slab) -> None:
        self._pool.remove(slab)
        slab.tier, slab.stale = None, True
        self.stats.slab_bytes -= slab.size
        self.changed.notify_all()
        self.settle(slab)

    def settle(self, slab: Slab) -> None:
        """Act on the loss of a source, once nothing holds the slab."""
        if slab.stale and not slab.holds:
            slab.stale = False
            while slab.shown_to:
                slab.shown_to.pop().drop(slab)
            if not slab.announcers:
                del self.slabs[slab.identity]
                slab.discard()

    def close(self) -> None:
        """Follow the closing of all connections."""
        with self.lock:
            self.closed = True
            self.reap()
            for slab in list(self._pool):
                self._evict(slab)
            self.changed.notify_all()
            views_remain = bool(self._watches)
        self._dead.put(None)
        if not views_remain:
            self._janitor.join()

    def disown(self) -> None:
        """In a forked child, keep only the mappings that its views need. Another thread may have had the lock."""
        self.lock = threading.RLock()
        self.closed = self.forked = True
        self._watches.clear()
        for slab in self.slabs.values():
            del slab.segment
        self.slabs.clear()
