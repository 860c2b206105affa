"""A temporary folder, with the programs that were started for it."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from moto_kwok.clock import wait_until
from moto_kwok.errors import ProgramError

_PREFIX = "moto-kwok-run-"
_LOCK = "in-use"
_LAST_LINES = 15


class Workspace:
    """A folder that is its programs' home directory. Closing it ends them and removes it.

    We hold a lock in it, so the next process can tell the folder of one that was killed, and clears it away.
    """

    def __init__(self) -> None:
        _remove_abandoned()
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._owner = os.getpid()
        self._children: list[subprocess.Popen[bytes]] = []
        self._lock = (self.folder / "new").open("w")
        atexit.register(self.close)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        os.rename(self._lock.name, self.folder / _LOCK)  # so that nobody ever sees it unlocked

    def start(
        self, name: str, command: Sequence[str], variables: Mapping[str, str], log: Path
    ) -> subprocess.Popen[bytes]:
        """Start a program with only these variables, in a session of its own, which Ctrl-C does not reach."""
        environment = {"PATH": os.environ.get("PATH", ""), **variables, "HOME": str(self.folder)}
        try:
            with log.open("ab") as output:
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            raise ProgramError(f"cannot start {name}: {error.filename}: {error.strerror}") from None
        self._children.append(child)
        (self.folder / f"{name}.pid").write_text(str(child.pid))
        return child

    def processes(self) -> dict[str, psutil.Process]:
        """The programs that still run, by name."""
        return dict(processes_of(self.folder))

    def close(self) -> None:
        if self._lock.closed or os.getpid() != self._owner:  # a forked child inherits our exit handler
            return
        _remove(self.folder)
        for child in self._children:
            child.kill()
            child.wait()
        self._lock.close()
        atexit.unregister(self.close)


def find_program(name: str) -> str | None:
    """The program's path, in KUBE_BIN_DIR or else on PATH."""
    path = shutil.which(name, path=os.environ.get("KUBE_BIN_DIR", "")) or shutil.which(name)
    return path and os.path.abspath(path)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def last_lines(log: Path) -> list[str]:
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 16_384))
        return file.read().decode(errors="replace").splitlines()[-_LAST_LINES:]
    return []


def _remove_abandoned() -> None:
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError), lock.open() as file:
            if lock.parent.lstat().st_uid == os.getuid():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(lock.parent)


def _remove(folder: Path) -> None:
    family: list[psutil.Process] = []
    for _, process in processes_of(folder):
        with contextlib.suppress(psutil.Error):
            process.suspend()  # or it could start another after we have looked
            family += [process, *process.children(recursive=True)]
    for process in family:
        with contextlib.suppress(psutil.Error):
            process.kill()
    wait_until(lambda: not any(map(_is_alive, family)), 10)
    shutil.rmtree(folder, ignore_errors=True)


def processes_of(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Those that a pid file names, ours or kwokctl's. An id may have been reused, but not with this home."""
    for pid_file in (*folder.glob("*.pid"), *folder.glob(".kwok/clusters/*/pids/*.pid")):
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(pid_file.read_text()))
            if process.environ().get("HOME") == str(folder):
                yield pid_file.stem, process


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False
