import sys

from conftest import TESTS, alive, eventually


def start(rig, gopeer, tmp_path, *tasks):
    config = tmp_path / "handoff.toml"
    config.write_text(config.read_text().replace("8388608", "1048576"))
    return rig.run(*gopeer, "loader", sys.executable, str(TESTS / "worker.py"), *tasks)


def test_results_exceptions_and_crashes_arrive_in_go(rig, gopeer, tmp_path):
    parent = start(rig, gopeer, tmp_path, "one", "raise", "two", "greedy", "segfault", "three")
    one, raised, two, greedy, crashed, three = parent.stdout.read().splitlines()
    assert (one, two, three) == ("0 ONE", "2 TWO", "5 THREE")
    assert all(word in raised for word in ("TaskError", "KeyError: 'no such label'", "Traceback", "worker.py"))
    assert "share of max_memory" in greedy
    assert "DeathError" in crashed and "signal 11" in crashed


def test_a_worker_that_holds_the_gil_ends_with_its_parent(rig, gopeer, tmp_path):
    parent = start(rig, gopeer, tmp_path, "hog")
    worker = int(parent.stdout.readline())
    assert alive(worker)
    parent.kill()
    eventually(lambda: not alive(worker))
