"""What jobs of 100 hide: one huge job, a job on every node, flapping checks, and an election."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jobs
from cluster import Agent
from fleet import TASK_MB, TASK_MHZ, Fleet, Usage, fresh_fleet
from rig import Figures, await_drained, drain_request, is_live, registration, require, watch
from simulator import show_that_checks_fail

MEAN_LOAD, CAPACITY = 20, 26  # allocations on a node
FLIPS = 7  # odd, so that the checks are left failing


def measure(nodes: int) -> Figures:
    with _fresh_fleet(nodes, servers=1) as fleet:
        figures = _place_system(fleet, nodes)
        figures |= _place_big(fleet, nodes)
        figures |= _drain_one(fleet, nodes)
        figures |= _flap(fleet, nodes)
    with _fresh_fleet(nodes, servers=3) as fleet:
        _place_system(fleet, nodes)
        _place_big(fleet, nodes)
        return figures | _elect(fleet, nodes)


def _fresh_fleet(nodes: int, servers: int) -> AbstractContextManager[Fleet]:
    size = CAPACITY * TASK_MHZ, CAPACITY * TASK_MB
    return fresh_fleet(nodes, *size, servers=servers, server_block="job_max_count = 0")


def _figures(name: str, used: Usage, units: int) -> Figures:
    return {f"{name}_cpu_us": used.server_cpu / units * 1e6, f"{name}_ms": used.wall * 1000}


def _place_system(fleet: Fleet, nodes: int) -> Figures:
    """Comes first, because the big job may leave some nodes without room."""
    began = _run(fleet, "system", jobs.shell("system", kind="system"), nodes)
    used = fleet.since(began)
    hosts = {alloc["NodeID"] for alloc in fleet.server.get("/v1/job/system/allocations")}
    require(len(hosts) == nodes, "the system job is on every node")
    return _figures("system_job", used, nodes)


def _place_big(fleet: Fleet, nodes: int) -> Figures:
    count = nodes * MEAN_LOAD
    began = _run(fleet, "big", jobs.service("big", count), count)
    ended = watch(fleet.server, "/v1/job/big/deployment", lambda d: d["Status"] != "running")
    used = fleet.since(began)
    healthy = ended["TaskGroups"]["g"]["HealthyAllocs"]
    require(ended["Status"] == "successful" and healthy == count, "the big job is healthy")
    return _figures("big_job", used, count)


def _run(fleet: Fleet, name: str, hcl: str, count: int) -> Usage:
    """Registers a job and waits until it runs. Returns the clocks as they were at the start."""
    body = registration(fleet.server, hcl)
    fleet.await_quiet()
    began = fleet.clocks()
    fleet.server.put("/v1/jobs", body)
    _await_counts(fleet.server, name, running=count, complete=0)
    return began


def _drain_one(fleet: Fleet, nodes: int) -> Figures:
    server = fleet.server
    node_id, load = _host_of_big(server)
    fleet.await_quiet()
    began = fleet.clocks()
    server.put(*drain_request(node_id))
    await_drained(server, node_id)
    _await_counts(server, "big", running=nodes * MEAN_LOAD, complete=load)
    used = fleet.since(began)
    left = server.get(f"/v1/node/{node_id}/allocations")
    require(not any(map(is_live, left)), "the drained node is empty")
    return _figures("drain_one", used, load) | {"drain_one_moved": load}


def _flap(fleet: Fleet, nodes: int) -> Figures:
    server = fleet.server
    fleet.settle()
    index, flips = _applied_index(server), []
    for _ in range(FLIPS):
        began = fleet.clocks()
        fleet.simulator.flip_checks()
        flips.append(fleet.await_quiet() - began)
    fleet.settle()
    require(_applied_index(server) == index, "flapping checks caused no write")
    show_that_checks_fail(fleet.cluster, fleet.simulator)  # a flip itself leaves no record
    typical = sorted(flips, key=lambda used: used.server_cpu)[FLIPS // 2]
    return _figures("flap", typical, nodes * MEAN_LOAD)


def _elect(fleet: Fleet, nodes: int) -> Figures:
    leader, simulator = fleet.cluster.leader(), fleet.simulator
    fleet = replace(fleet, servers=[server for server in fleet.servers if server is not leader])
    fleet.settle()
    times = simulator.said(simulator.all_connected)
    began = fleet.clocks()
    leader.stop()
    simulator.await_said(simulator.all_connected, times + 1, timeout=300)
    connected = fleet.since(began)
    used = replace(fleet.await_quiet() - began, wall=connected.wall)

    ready = [node for node in fleet.server.get("/v1/nodes") if node["Status"] == "ready"]
    require(len(ready) == nodes, "every node is ready")
    # A node that went down, however briefly, would have lost its allocation of the system job.
    _await_counts(fleet.server, "system", running=nodes, complete=0)
    _await_counts(fleet.server, "big", running=nodes * MEAN_LOAD, complete=0)
    return _figures("election", used, nodes)


def _await_counts(server: Agent, job: str, running: int, complete: int) -> None:
    def is_done(summary: Any) -> bool:
        group = summary["Summary"]["g"]
        require(group["Lost"] == group["Failed"] == 0, f"no allocation of {job} was lost or failed")
        return (group["Running"], group["Complete"]) == (running, complete)

    watch(server, f"/v1/job/{job}/summary", is_done)


def _host_of_big(server: Agent) -> tuple[str, int]:
    """A node with at least the mean share of the big job, and that share."""
    for node in server.get("/v1/nodes"):
        allocs = server.get(f"/v1/node/{node['ID']}/allocations")
        load = sum(is_live(alloc) and alloc["JobID"] == "big" for alloc in allocs)
        if load >= MEAN_LOAD:
            return node["ID"], load
    raise AssertionError(f"no node runs {MEAN_LOAD} allocations of the big job")


def _applied_index(server: Agent) -> int:
    return int(server.get("/v1/agent/self")["stats"]["raft"]["applied_index"])
