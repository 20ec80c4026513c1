"""The files in testdata, which the Go tests read too."""

import pytest

import handoff
from conftest import ROOT
from handoff import _errors, _wire

V1 = ROOT / "testdata/v1"
LINES = (line.split(maxsplit=1) for line in (V1 / "wire.txt").read_text().splitlines() if line[:1].isalpha())
GOLDEN = {name: bytes.fromhex(digits) for name, digits in LINES}

TOKEN = "0123456789abcdef0123456789abcdef"
HELLO = _wire.Hello(1, 1, "file_descriptor", f"fd1:a:{TOKEN}")
SPANS = [(1, 2, 3, 1 << 32, 5), _wire.EMPTY_SPAN]


def body(name):
    assert _wire.parse_header(GOLDEN[name])[1] == len(GOLDEN[name]) - 5
    return GOLDEN[name][5:]


def test_frames_are_written_as_recorded():
    for name, data in {
        "preamble": _wire.PREAMBLE,
        "hello": HELLO.frame(),
        "refuse": _wire.frame(_wire.REFUSE, _errors.encode(PermissionError("no"))),
        "ack": _wire.number_frame(_wire.ACK, 2, _errors.encode(None)),
        "ack-failed": _wire.number_frame(_wire.ACK, 2, _errors.encode(handoff.NoSpaceError("full"))),
        "slab": _wire.number_frame(_wire.SLAB, 2, bytes(range(16)) + b"handle"),
        "drop": _wire.number_frame(_wire.DROP, 2),
        "message": _wire.message_frame(b"meta", SPANS),
        "return-retired": _wire.number_frame(_wire.RETURN, 1 | _wire.RETIRED),
        "credit": _wire.number_frame(_wire.CREDIT, _wire.cost(len(body("message")))),
        "close": _wire.frame(_wire.CLOSE),
    }.items():
        assert data == GOLDEN[name], name


def test_frames_are_read_as_recorded():
    assert _wire.parse_hello(body("hello")) == HELLO
    assert _wire.parse_hello(body("hello-later")) == HELLO._replace(highest=9)
    meta, spans = _wire.parse_message(body("message"))
    assert (meta, list(spans)) == (b"meta", SPANS)
    assert isinstance(_errors.decode(body("refuse")), PermissionError)
    assert isinstance(_errors.decode(body("ack-failed")[4:]), handoff.NoSpaceError)


@pytest.mark.parametrize("name", ["config.toml", "config-loose.toml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_config_reads_as_in_go(name, encoding, tmp_path, monkeypatch):
    monkeypatch.delenv("HANDOFF_STRATEGY", raising=False)
    (tmp_path / name).write_text((V1 / name).read_text("utf-8"), encoding, newline="\r\n")
    assert handoff.Config.load(tmp_path / name) == handoff.Config(
        strategy=("file_system", "file_descriptor"),
        max_memory=2 << 30,
        lease=90,
        allow_uids=(1000, 1001),
        dir=str(tmp_path / "base/segments"),
        socket_dir="/run/handoff",
    )
    monkeypatch.setenv("HANDOFF_STRATEGY", "win-mapping, FD")
    assert handoff.Config.load(tmp_path / name).strategy == ("win_mapping", "file_descriptor")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"max_memroy = 1", "did you mean 'max_memory'"),
        (b"strategy = 'file_sistem'", "did you mean 'file_system'"),
        (b"[strategies.file_system]\ndirr = 'x'", "did you mean 'dir'"),
        (b"max_memory = '1,5GB'", "max_memory: '1,5GB' is not a size"),
        (b"max_memory = 0", "not a size"),
        (b"lease = 60", "not a duration"),
        (b"lease = '1ms'", "10ms"),
        (b"lease = '1m'\nLease = '1m'", "the same name"),
        (b"strategy = []", "empty"),
        (b"# caf\xe9", "UTF-8"),
        (b"\n" * (2**20 + 1), "1 MiB"),
        (b"a = " + b"[" * 100_000, "recursion"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_config_mistakes_name_their_cause(text, cause):
    with pytest.raises(handoff.InvalidError, match=cause):
        handoff.Config.parse(text)
