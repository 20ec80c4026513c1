"""The configuration that Go programs read too."""

import os
import tomllib
from dataclasses import dataclass, replace
from typing import Self

from . import _values
from ._errors import InvalidError

_KEYS = ("strategy", "max_memory", "lease", "spin", "allow_uids", "base_dir", "strategies", "plugins")
_TABLES = {"file_descriptor": ["socket_dir"], "fd": ["socket_dir"], "file_system": ["dir"], "win_mapping": []}
_SYSTEMS = "linux windows darwin freebsd netbsd openbsd dragonfly solaris illumos aix android ios js wasip1 plan9 zos"
_MAX_FILE = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Config:
    """The settings that matter to a Python Node."""

    strategy: tuple[str, ...] = ("auto",)
    max_memory: int = 0  # 0 is a quarter of the machine's or cgroup's memory
    lease: float = 60.0
    allow_uids: tuple[int, ...] = ()
    dir: str = "/dev/shm"  # of file_system
    socket_dir: str = ""  # of file_descriptor

    def __post_init__(self) -> None:
        names = ",".join([self.strategy] if isinstance(self.strategy, str) else self.strategy).split(",")
        object.__setattr__(self, "strategy", tuple(map(strategy_name, names)))
        if self.max_memory < 0 or not self.lease >= 0.01 or not all(0 <= uid < 2**32 - 1 for uid in self.allow_uids):
            raise InvalidError("max_memory cannot be negative, lease under 10ms, nor allow_uids other than user IDs")

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read path, or else $HANDOFF_CONFIG if that is set. $HANDOFF_STRATEGY then overrides the strategy."""
        config = cls()
        if path := path or os.environ.get("HANDOFF_CONFIG", "").strip():
            with open(path, "rb") as file:
                config = cls._parse(file.read(_MAX_FILE + 1), os.fspath(path))
        names = os.environ.get("HANDOFF_STRATEGY", "").strip()
        return replace(config, strategy=(names,)) if names else config

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Read the content of a file, and no environment variable."""
        return cls._parse(data, "")

    @classmethod
    def _parse(cls, data: bytes, path: str) -> Self:
        where = f"config {path}".strip()
        try:
            if len(data) > _MAX_FILE:
                raise ValueError("the file is larger than the limit of 1 MiB")
            top = _values.table(tomllib.loads(_values.text(data)), (*_KEYS, "platform"))
            platforms = _values.table(top.pop("platform", {}), _SYSTEMS.split())
            config = cls()
            layers = [top, _values.table(platforms.get("linux", {}), _KEYS)]
            base = os.path.join(os.path.dirname(path), _values.string({**top, **layers[1]}.get("base_dir", "")))
            for layer in layers:
                for key, value in layer.items():
                    where = f"config {path}".strip() + f": {key}"
                    config = config._with(key, value, os.path.abspath(base))
            return config
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"{where}: {error}") from None

    def _with(self, key: str, value: object, base: str) -> Self:
        match key:
            case "strategy":
                return replace(self, strategy=tuple(map(_values.string, _values.listed(value))))
            case "max_memory":
                return replace(self, max_memory=_values.size(value))
            case "lease":
                return replace(self, lease=_values.seconds(value))
            case "spin":
                _values.seconds(value)  # Python never spins
            case "allow_uids":
                return replace(self, allow_uids=tuple(int(str(uid)) for uid in _values.listed(value)))
            case "strategies":
                return self._with_tables(value, base)
        return self

    def _with_tables(self, value: object, base: str) -> Self:
        config = self
        for name, table in _values.table(value, _TABLES, open_ended=True).items():
            if name in _TABLES:  # the others belong to strategies that a Go program registers
                for key, setting in _values.table(table, _TABLES[name]).items():
                    path = _values.string(setting) and os.path.join(base, _values.string(setting))
                    config = (
                        replace(config, dir=path or Config.dir) if key == "dir" else replace(config, socket_dir=path)
                    )
        return config


def strategy_name(name: str) -> str:
    if not _values.fold(name):
        raise InvalidError('a strategy\'s name is empty; "auto" is the default')
    try:
        name = _values.match(name, (*_TABLES, "auto"), open_ended=True)
    except ValueError as error:
        raise InvalidError(str(error)) from None
    return "file_descriptor" if name in ("auto", "fd") else name
