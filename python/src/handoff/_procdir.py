"""A directory that does not outlive its process: see "Process directories" in the protocol."""

import contextlib
import errno
import fcntl
import os
import re
import secrets
import signal
from collections.abc import Iterator

from . import _fork

_OPEN_DIR = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_REAPER = 'trap "" HUP INT QUIT TERM; read _; for _ in 1 2 3 4 5 6 7 8 9; do rm -rf -- "$1" && break; done'


def base_name(uid: int, guests: bool) -> str:
    return f"handoff-{uid}-guests" if guests else f"handoff-{uid}"


def is_dead(directory: int) -> bool:
    try:
        fcntl.flock(directory, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


class _Reaper:
    """Removes a directory when this process dies. Without a shell, sweeps do the work alone."""

    def __init__(self, path: str) -> None:
        self._pid = 0
        with _fork.lock:
            theirs, ours = os.pipe()
            self._lifeline = _fork.descriptor(lambda: ours)
            silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
            with contextlib.suppress(OSError):
                self._pid = os.posix_spawn(
                    "/bin/sh",
                    ["/bin/sh", "-c", "cd /; " + _REAPER, "handoff-reaper", path],
                    {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"},
                    file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 0), *silence],
                    setpgroup=0,  # out of reach of a kill of our group
                )
            os.close(theirs)

    def dismiss(self) -> None:
        with contextlib.suppress(OSError):
            if self._pid and os.waitpid(self._pid, os.WNOHANG) == (0, 0):  # so the ID is still its own
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)
        _fork.close(self._lifeline)


class ProcessDir:
    def __init__(self, parent: str, guests: bool = False) -> None:
        self._mode = 0o711 if guests else 0o700
        self._base_path = os.path.join(os.path.abspath(parent), base_name(os.geteuid(), guests))
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._base_path, self._mode)
        self._base = _fork.descriptor(lambda: os.open(self._base_path, _OPEN_DIR))
        try:
            status = os.fstat(self._base.number)
            if status.st_uid != os.geteuid() or status.st_mode & 0o777 & ~self._mode:
                raise PermissionError(f"{self._base_path} belongs to another user, or lets others in: remove it")
            os.fchmod(self._base.number, self._mode)
            self._sweep()
            while not self._claim():
                pass
        except BaseException:
            _fork.close(self._base)
            raise

    def _claim(self) -> bool:
        self.name = secrets.token_hex(16)
        self.path = os.path.join(self._base_path, self.name)
        self._reaper = _Reaper(self.path)  # first, so that the directory is never without one
        self.own = _fork.Descriptor(-1)
        made = False
        try:
            os.mkdir(self.name, self._mode, dir_fd=self._base.number)
            made = True
            self.own = _fork.descriptor(lambda: os.open(self.name, _OPEN_DIR, dir_fd=self._base.number))
            fcntl.flock(self.own.number, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.lstat(self.name, dir_fd=self._base.number)
            os.fchmod(self.own.number, self._mode)
        except OSError as error:
            _fork.close(self.own)
            self._reaper.dismiss()
            if made and isinstance(error, FileNotFoundError | BlockingIOError):  # a sweeper took it for dead
                return False
            raise
        return True

    @contextlib.contextmanager
    def visit(self, name: str) -> Iterator[int]:
        directory = _fork.descriptor(lambda: os.open(name, _OPEN_DIR, dir_fd=self._base.number))
        try:
            yield directory.number
        finally:
            _fork.close(directory)

    def _sweep(self) -> None:
        for name in os.listdir(self._base.number):
            if re.fullmatch("[0-9a-f]{32}", name):
                with contextlib.suppress(OSError), self.visit(name) as directory:  # another may be first
                    if is_dead(directory):
                        self.remove(name, directory)

    def remove(self, name: str, directory: int) -> None:
        """Repeat, since an exporter may link into the directory until the moment that it is gone."""
        while True:
            try:
                return os.rmdir(name, dir_fd=self._base.number)
            except OSError as error:
                if error.errno == errno.ENOENT:
                    return None
                if error.errno != errno.ENOTEMPTY:
                    raise
            for entry in os.listdir(directory):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(entry, dir_fd=directory)

    def unlink(self, name: str) -> None:
        with _fork.lock, contextlib.suppress(FileNotFoundError):
            if self.own.number >= 0:
                os.unlink(name, dir_fd=self.own.number)

    def close(self) -> None:
        with _fork.lock:
            self.remove(self.name, self.own.number)
            _fork.close(self.own, self._base)
        self._reaper.dismiss()
