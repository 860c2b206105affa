"""A file that has lost anything is refused, and left as it is. These work on the store, without a server."""

import contextlib
import sqlite3
import zlib

import pytest

from moto_kwok.errors import StateError
from moto_kwok.state.file_store import APPLICATION_ID, FileStore

HARMS = {
    "overwritten": lambda content, at: content[:at] + b"\xa5" * 16 + content[at + 16 :],
    "zeroed": lambda content, at: content[:at] + bytes(len(content[at : at + 4096])) + content[at + 4096 :],
    "cut": lambda content, at: content[:at],
}


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.stat().st_size}


def lay_out(directory, files):
    for path in directory.iterdir():
        path.unlink()
    for name, content in files.items():
        (directory / name).write_bytes(content)


def read(directory):
    with contextlib.closing(FileStore(str(directory / "k.db"))) as store:
        return store.open()


def run(directory, numbers):
    """Returns the lines, and the files as a kill would leave them."""
    with contextlib.closing(FileStore(str(directory / "k.db"))) as store:
        lines = store.open()
        for number in numbers:
            lines[number] = f"line {number} " * 90
            store.write({number: lines[number]})
        return lines, files_in(directory)


@pytest.fixture(params=["first run", "second run", "stopped"])
def left(request, tmp_path):
    lines, files = run(tmp_path, range(1, 8))
    if request.param == "second run":
        lines, files = run(tmp_path, range(5, 12))
    return lines, files_in(tmp_path) if request.param == "stopped" else files


def test_damage_anywhere_is_harmless_or_refused(left, tmp_path):
    lines, files = left
    refused = set()
    for name, content in files.items():
        offsets = {*range(0, 100, 9), *range(0, len(content), 1237), len(content) - 1}
        harmed = [harm(content, at) for harm in HARMS.values() for at in offsets if at < len(content)]
        for instead in harmed:
            lay_out(tmp_path, files | {name: instead})
            before = files_in(tmp_path)
            try:
                assert read(tmp_path) == lines
            except StateError:
                refused.add(name)
                assert files_in(tmp_path) | {"k.db-shm": b""} == before | {"k.db-shm": b""}
    assert refused == files.keys() - {"k.db-shm"}


@pytest.mark.parametrize("gone", ["k.db", "k.db-wal", "k.db-wal k.db-shm", "k.db-wal k.db-shm k.db-count"])
def test_a_missing_file_is_refused(gone, tmp_path):
    _, files = run(tmp_path, [1, 2])
    lay_out(tmp_path, {name: content for name, content in files.items() if name not in gone.split()})
    with pytest.raises(StateError, match=r"all of its records are gone.*delete k\.db\*"):
        read(tmp_path)


def test_the_message_says_how_to_go_on_without_the_logs_tail(tmp_path):
    lines, files = run(tmp_path, [1, 2, 3])
    lay_out(tmp_path, files | {"k.db-wal": files["k.db-wal"][:-1]})
    with pytest.raises(StateError, match=r"1 of its writes are gone.*delete k\.db-count"):
        read(tmp_path)
    (tmp_path / "k.db-count").unlink()
    assert read(tmp_path) == {1: lines[1], 2: lines[2]}


def test_after_a_stop_the_file_may_be_deleted_or_replaced_by_an_older_copy(tmp_path):
    lines, _ = run(tmp_path, [1])
    older = (tmp_path / "k.db").read_bytes()
    run(tmp_path, [2, 3])
    (tmp_path / "k.db").write_bytes(older)
    assert read(tmp_path) == lines
    (tmp_path / "k.db").unlink()
    assert run(tmp_path, [4])[0].keys() == read(tmp_path).keys() == {4}


@pytest.mark.parametrize("lines", [{}, {1: "one", 2: "two"}])
def test_a_crash_of_the_first_release_opens_unless_its_log_is_lost(lines, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "k.db", isolation_level=None)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = 1; CREATE TABLE records (number INTEGER PRIMARY KEY, crc32, json); COMMIT
        """)
        rows = [(number, zlib.crc32(line.encode()), line) for number, line in lines.items()]
        database.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)
        files = files_in(tmp_path)
    if lines:
        lay_out(tmp_path, files | {"k.db-wal": HARMS["overwritten"](files["k.db-wal"], 5000)})
        with pytest.raises(StateError, match="all of its records are gone"):
            read(tmp_path)
    lay_out(tmp_path, files)
    assert read(tmp_path) == lines
    assert run(tmp_path, [3])[0] == read(tmp_path)
