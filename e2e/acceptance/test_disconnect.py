"""The disconnect block, with agents that are frozen or killed while their tasks run on."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

import jobs
from cluster import Agent, Cluster, eventually
from terminal import block

pytestmark = pytest.mark.skipif(os.environ.get("AGENT", "nomad") == "nomad", reason="Decamp only")
IMPATIENT = 'min_heartbeat_ttl = "1s"\n heartbeat_grace = "2s"'


def start(cluster: Cluster, **settings: object) -> tuple[str, Agent]:
    """One running allocation, and its client."""
    cluster.start_servers(server=IMPATIENT)
    clients = cluster.start_clients(2)
    group = jobs.pace() + block("disconnect", **settings)
    cluster.submit(jobs.shell("db", "exec sleep 3607", group=group))
    (alloc,) = cluster.await_healthy("db", 1)
    return alloc["ID"], next(it for it in clients if it.node_id == alloc["NodeID"])


@contextmanager
def frozen(agent: Agent) -> Iterator[None]:
    assert agent.process
    agent.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        agent.process.send_signal(signal.SIGCONT)


def await_statuses(cluster: Cluster, *expected: str) -> None:
    def statuses() -> tuple[str, ...]:
        allocs = sorted(cluster.allocs("db"), key=lambda alloc: alloc["CreateIndex"])
        return tuple(alloc["ClientStatus"] for alloc in allocs)

    eventually(lambda: statuses() == expected, f"the allocations are {expected}", 30)


def copies(cluster: Cluster) -> int:
    def is_task(pid: int) -> bool:
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() == b"sleep\x003607\x00"
        except OSError:
            return False

    return sum(map(is_task, cluster.processes()))


def test_the_original_is_kept_when_its_frozen_node_returns(cluster):
    _, client = start(cluster, lost_after="1h", reconcile="keep_original")
    with frozen(client):
        await_statuses(cluster, "unknown", "running")
        assert cluster.node(client)["Status"] == "disconnected"
        assert cluster.api.get("/v1/job/db/summary")["Summary"]["g"]["Unknown"] == 1
    await_statuses(cluster, "running", "complete")
    assert cluster.node(client)["Status"] == "ready" and copies(cluster) == 1


def test_the_replacement_is_kept_when_a_killed_agent_returns(cluster):
    _, client = start(cluster, lost_after="1h", reconcile="keep_replacement")
    client.stop()
    await_statuses(cluster, "unknown", "running")
    client.start()
    await_statuses(cluster, "complete", "running")
    assert copies(cluster) == 1


def test_a_drain_of_a_disconnected_node_ends_only_when_its_work_is_given_up(cluster):
    alloc, client = start(cluster, replace=False)
    with frozen(client):
        await_statuses(cluster, "unknown")
        cluster.drain(client)
        (held,) = cluster.api.get(f"/v1/node/{client.node_id}/drain/status")["Allocations"]
        assert held["ID"] == alloc and "disconnected" in held["Detail"]
        cluster.api.put(f"/v1/allocation/{alloc}/stop")
        await_statuses(cluster, "lost", "running")
        eventually(lambda: not cluster.node(client)["Drain"], "the drain ends")
        node = cluster.node(client)
        assert (node["Status"], node["LastDrain"]["Outcome"]) == ("down", "node_lost")
    eventually(lambda: copies(cluster) == 1, "the returned node stops its copy")


def test_a_client_that_is_cut_off_stops_its_tasks(cluster):
    start(cluster, stop_on_client_after="1s")
    assert copies(cluster) == 1
    with frozen(cluster.api):
        eventually(lambda: copies(cluster) == 0, "the task is stopped", 20)
    eventually(lambda: copies(cluster) == 1, "it is replaced", 30)
