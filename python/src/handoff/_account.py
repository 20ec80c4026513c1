"""What a ledger and one peer owe each other. The ledger's lock must be held."""

from collections.abc import Callable, Iterable

from . import _wire
from ._buffer import Buffer
from ._errors import ClosedError, InvalidError, NoSpaceError, garbage
from ._ledger import Ledger
from ._segment import Segment
from ._slab import Hold, Slab


class Account:
    def __init__(self, ledger: Ledger, post: Callable[[bytes], object]) -> None:
        self._ledger, self._post = ledger, post
        self._closed = False
        self.shown: dict[Slab, int] = {}  # our slabs, by the numbers that the peer knows or is about to
        self.mapped: set[int] = set()
        self._last_number = 0
        self._loans: dict[int, tuple[Hold, int]] = {}
        self._free_loans: list[int] = []
        self._announced: dict[int, Slab] = {}

    def lend(self, buffers: tuple[Buffer, ...]) -> list[_wire.Span]:
        """Open the loans, which the caller must send or recall."""
        holds = []
        for i, buffer in enumerate(buffers):
            if not isinstance(buffer, Buffer):
                raise TypeError(f"buffer {i} is a {type(buffer).__name__}; only a Buffer can be sent without a copy")
            holds.append(buffer._hold)
            if buffer._owner not in (None, self._ledger):
                raise InvalidError(f"buffer {i} belongs to another Node")
            if buffer._view is None:
                raise ClosedError(f"buffer {i} is released")
        if len(self._loans) + len(buffers) > _wire.MAX_LOANS:
            raise NoSpaceError(f"the peer would hold more than the limit of {_wire.MAX_LOANS} buffers")
        return [
            self._open_loan(hold, buffer._offset, len(buffer)) if hold and len(buffer) else _wire.EMPTY_SPAN
            for hold, buffer in zip(holds, buffers, strict=True)
        ]

    def _open_loan(self, hold: Hold, offset: int, length: int) -> _wire.Span:
        slab = hold.slab
        if slab not in self.shown:
            self._last_number += 1
            self.shown[slab] = self._last_number
            slab.shown_to.add(self)
        loan = self._free_loans.pop() if self._free_loans else len(self._loans)
        hold.users += 1
        self._loans[loan] = hold, length
        slab.lent[hold.origin] = hold
        self._ledger.stats.lent_bytes += length
        return loan, self.shown[slab], hold.origin, offset, length

    def unmapped(self, spans: list[_wire.Span]) -> Slab | None:
        for loan, number, _, _, length in spans:
            if length and number not in self.mapped:
                return self._loans[loan][0].slab
        return None

    def recall(self, spans: list[_wire.Span]) -> None:
        for loan, _, _, _, length in spans:
            if length and not self._closed:
                self.settle(loan)

    def settle(self, returned: int) -> None:
        loan = returned & ~_wire.RETIRED
        if loan not in self._loans:
            raise garbage(f"it returned loan {loan}, which it does not have")
        hold, length = self._loans.pop(loan)
        self._free_loans.append(loan)
        self._ledger.stats.lent_bytes -= length
        if returned & _wire.RETIRED:
            self._ledger.retire(hold)
        self._ledger.let_go(hold)

    def drop(self, slab: Slab) -> None:
        number = self.shown.pop(slab)
        self.mapped.discard(number)
        self._post(_wire.number_frame(_wire.DROP, number))

    def adopt(self, number: int, identity: bytes, segment: Segment) -> None:
        """Record a slab that the peer announced, and take over segment."""
        slab, refusal = self._ledger.slabs.get(identity), None
        if self._closed or number == 0 or number in self._announced or (slab and slab.size != segment.mapping.size):
            refusal = InvalidError(f"the number or identity of slab {number} is taken")
        if slab or refusal or len(self._announced) >= _wire.MAX_SLABS:
            segment.release()
        if refusal or len(self._announced) >= _wire.MAX_SLABS:
            raise refusal or NoSpaceError(f"a connection carries at most {_wire.MAX_SLABS} slabs at a time")
        self._announced[number] = self._ledger.slabs[identity] = slab = slab or Slab(identity, segment)
        slab.announcers.append(self)

    def forget(self, number: int) -> None:
        if slab := self._announced.pop(number, None):
            slab.stale |= slab.announcers[0] is self and slab.tier is None
            slab.announcers.remove(self)
            self._ledger.settle(slab)

    def borrow(self, spans: Iterable[_wire.Span]) -> tuple[Buffer, ...]:
        return tuple([self._borrow(*span) if span[4] else Buffer(memoryview(b"")) for span in spans])

    def _borrow(self, loan: int, number: int, origin: int, offset: int, length: int) -> Buffer:
        slab = self._announced.get(number)
        if not slab or loan >= _wire.MAX_LOANS or offset + length > slab.size:
            raise garbage(f"loan {loan}, of {length} bytes at offset {offset}, is not within a slab numbered {number}")
        hold = slab.lent.get(origin)
        if hold and hold.offset <= offset and offset + length <= hold.offset + hold.length:
            self.give_back(loan, retired=False)  # it has come round, and joins the hold that it left from
        else:
            hold = Hold(slab, offset, length, origin, lender=self, loan=loan)
            slab.holds += 1
            self._ledger.stats.borrowed_bytes += length
        return self._ledger.view(hold, offset, length, writable=False)

    def give_back(self, loan: int, retired: bool) -> None:
        if not self._closed:
            self._post(_wire.number_frame(_wire.RETURN, loan | (_wire.RETIRED if retired else 0)))

    def close(self) -> None:
        """Retire the loans that remain. What we have borrowed stays valid."""
        self._closed = True
        for slab in self.shown:
            slab.shown_to.discard(self)
        self.shown.clear()
        for loan in list(self._loans):
            self.settle(loan | _wire.RETIRED)
        for number in list(self._announced):
            self.forget(number)
