"""The file_system strategy: files, referred to by hard links in process directories."""

import errno
import os
import re
import secrets

from . import _fork, _procdir
from ._config import Config
from ._deadline import Deadline
from ._errors import Error, GoneError, InvalidError, PeerGoneError, UnsupportedError, scarcity
from ._segment import Lease, Mapping, Segment, reserve


def _link_name(kind: str, size: int) -> str:
    return f"{kind}-{secrets.token_hex(16)}-{size}"


class FileSystem:
    name = "file_system"

    def __init__(self, config: Config) -> None:
        if config.allow_uids:
            raise UnsupportedError("only file_descriptor supports allow_uids")
        self._parent = config.dir
        try:
            self._dir = _procdir.ProcessDir(config.dir)
        except OSError as error:
            error.add_note("set dir in [strategies.file_system] to a writable directory")
            raise
        self.address = f"fs1:{os.geteuid()}:{self._dir.name}"
        self._lease = Lease(config.lease, self._unclaimed, self._dir.unlink)

    def _unclaimed(self) -> list[str]:
        try:
            return [name for name in os.listdir(self._dir.path) if name.startswith("wait-")]
        except OSError:  # deleted, or no descriptor is free
            return []

    def create(self, size: int) -> Segment:
        name, flags = _link_name("held", size), os.O_RDWR | os.O_CREAT | os.O_EXCL
        with scarcity(f"create a file in {self._parent}"):
            volume = os.fstatvfs(self._dir.own.number)
            if volume.f_blocks and size > volume.f_bavail * volume.f_frsize:  # without filling it first
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fd = _fork.descriptor(lambda: os.open(name, flags, 0o400, dir_fd=self._dir.own.number))
            try:
                return self._segment(name, reserve(fd.number, size))
            except BaseException:
                self._dir.unlink(name)
                raise
            finally:
                _fork.close(fd)

    def _segment(self, name: str, mapping: Mapping) -> Segment:
        def export(to: str, _: Deadline) -> str:
            return self._export(name, mapping.size, to)

        return Segment(mapping, export, lambda: self._dir.unlink(name))

    def _export(self, name: str, size: int, to: str) -> str:
        found = re.fullmatch(rf"fs1:{os.geteuid()}:([0-9a-f]{{32}})", to)
        if not found:
            raise InvalidError(f"the address {to[:120]!r} is malformed, or belongs to another strategy or user")
        ticket = _link_name("wait", size)
        try:
            with scarcity("link"), self._dir.visit(found[1]) as receiver:
                os.link(name, ticket, src_dir_fd=self._dir.own.number, dst_dir_fd=receiver, follow_symlinks=False)
                if _procdir.is_dead(receiver):  # after linking, so that a dead receiver is never left with the link
                    self._dir.remove(found[1], receiver)
                    raise FileNotFoundError
        except FileNotFoundError:
            raise PeerGoneError(
                f"the receiver has closed or died, uses another dir than {self._parent}, or files there were deleted"
            ) from None
        except OSError as error:
            if error.errno == errno.EXDEV:
                raise Error(f"hard links cannot cross mounts; share all of {self._parent} as one mount") from None
            raise
        return f"{to}:{ticket}"

    def claim(self, handle: str) -> Segment:
        found = re.fullmatch(rf"{self.address}:(wait-[0-9a-f]{{32}}-([0-9]{{1,19}}))", handle)
        if not found:
            raise InvalidError(f"the handle {handle[:120]!r} is malformed, or addressed to another instance")
        own, name = self._dir.own.number, _link_name("held", int(found[2]))
        try:
            with scarcity("map a file"):
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                fd = _fork.descriptor(lambda: os.open(found[1], flags, dir_fd=own))
                try:
                    if os.fstat(fd.number).st_uid != os.geteuid():
                        raise InvalidError("the segment is not a file of this user")
                    mapping = Mapping(fd.number, int(found[2]), writable=False)
                finally:
                    _fork.close(fd)
            os.rename(found[1], name, src_dir_fd=own, dst_dir_fd=own)
        except FileNotFoundError:
            raise GoneError("the handle was imported already, its lease ran out, or its file was deleted") from None
        return self._segment(name, mapping)

    def close(self) -> None:
        self._lease.close()
        self._dir.close()
