"""Tools for the scenarios that break things: a stream of writes, its ledger, and mounts."""

from __future__ import annotations

import itertools
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Self

import pytest

from cluster import IS_NOMAD, Agent, ApiError

decamp_only = pytest.mark.skipif(IS_NOMAD, reason="rests on Decamp's own files and promises")
FAILED = (OSError, HTTPException, ApiError)
_numbers = itertools.count()


def run(*command: object, stdin: str = "") -> None:
    subprocess.run([str(word) for word in command], input=stdin, text=True, check=True)


@contextmanager
def mounted(target: Path, *how: object) -> Iterator[None]:
    """A mount in the run's own namespace."""
    run("mount", *how, target)
    try:
        yield
    finally:
        run("umount", "--lazy", target)


def register(server: Agent, name: str, padding: int = 0) -> int:
    """Registers a job that runs nothing, and returns the index of that write."""
    task = {"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}}
    groups = [{"Name": "g", "Count": 0, "Tasks": [task]}]
    job = {"ID": name, "Meta": {"padding": "x" * padding}, "TaskGroups": groups}
    return int(server.put("/v1/jobs", {"Job": job})["JobModifyIndex"])


def ledger(server: Agent, query: str = "") -> dict[str, int]:
    """Each job, with the index of the write that registered it."""
    return {job["ID"]: job["JobModifyIndex"] for job in server.get(f"/v1/jobs{query}")}


def missing(acknowledged: dict[str, int], server: Agent, query: str = "") -> list[str]:
    found = ledger(server, query)
    return [name for name, index in acknowledged.items() if found.get(name) != index]


class Writers:
    """Use in a `with` block. Registers new jobs through each server, whatever happens to it."""

    def __init__(self, servers: list[Agent], pause: float = 0) -> None:
        self._acknowledged: dict[str, int] = {}
        self._pause = pause
        self._over = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=[s]) for s in servers]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        for thread in self._threads:
            thread.join()

    def acknowledged(self) -> dict[str, int]:
        return self._acknowledged.copy()

    def _write(self, server: Agent) -> None:
        while not self._over.wait(self._pause):
            name = f"w{next(_numbers)}"
            try:
                self._acknowledged[name] = register(server, name)
            except FAILED:
                time.sleep(0.02)
