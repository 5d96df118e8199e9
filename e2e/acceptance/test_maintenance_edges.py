"""Rolling maintenance when things go wrong, and its less common options."""

import os
import signal
import uuid
from pathlib import Path
from typing import Any

import jobs
from cluster import SECOND, Agent, Cluster, eventually, stays
from faults import decamp_only, mounted

pytestmark = decamp_only
ROUTE = "/v1/maintenance"


def request(clients: list[Agent], **settings: Any) -> dict[str, Any]:
    return {"ID": "patch", "NodeIDs": [client.node_id for client in clients], **settings}


def work(cluster: Cluster, script: str, kind: str = "batch", memory_mb: int = 16) -> Any:
    hcl = jobs.shell("patch-host", script, kind=kind, memory_mb=memory_mb)
    return cluster.api.put("/v1/jobs/parse", {"JobHCL": hcl, "Canonicalize": True})


def visits(cluster: Cluster) -> dict[str, Any]:
    return {node["Name"]: node for node in cluster.api.get(f"{ROUTE}/patch")["Nodes"]}


def stages(cluster: Cluster) -> list[str]:
    return [visit["Stage"] for visit in visits(cluster).values()]


def await_stages(cluster: Cluster, *wanted: str) -> None:
    eventually(lambda: stages(cluster) == list(wanted), f"the stages are {wanted}", 20)


def await_status(cluster: Cluster, status: str) -> Any:
    eventually(lambda: cluster.api.get(f"{ROUTE}/patch")["Status"] == status, status, 20)
    return cluster.api.get(f"{ROUTE}/patch")


def steer(cluster: Cluster, action: str) -> Any:
    return cluster.api.put(f"{ROUTE}/patch/{action}")


def release(cluster: Cluster, *clients: Agent) -> None:
    for client in clients:
        steer(cluster, f"release/{client.node_id}")


def eligible(cluster: Cluster) -> list[bool]:
    return [cluster.node(it)["SchedulingEligibility"] == "eligible" for it in cluster.clients]


def test_one_rack_is_out_at_a_time_and_each_node_gets_back_the_eligibility_it_had(cluster):
    cluster.start_servers()
    a1, b1, a2, _ = (cluster.start_clients(1, f'meta {{ rack = "{rack}" }}')[0] for rack in "abac")
    cluster.submit(jobs.shell("agent", kind="system"))
    eventually(lambda: len(cluster.running("agent")) == 4, "the system job runs")
    cluster.api.put(f"/v1/node/{a2.node_id}/eligibility", {"Eligibility": "ineligible"})
    body = {"ID": "patch", "Filter": 'Meta.rack != "c"', "GroupBy": "${meta.rack}"}
    cluster.api.put(ROUTE, {**body, "MaxParallel": 3})
    await_stages(cluster, "working", "waiting", "working")
    release(cluster, a1, a1)
    await_stages(cluster, "done", "waiting", "working")
    assert cluster.running("agent", a1)

    steer(cluster, "pause")
    release(cluster, a2)
    await_stages(cluster, "done", "waiting", "done")
    stays(lambda: stages(cluster)[1] == "waiting", "a paused run begins nothing", 0.5)
    steer(cluster, "resume")
    await_stages(cluster, "done", "working", "done")
    release(cluster, b1)
    await_status(cluster, "complete")
    assert eligible(cluster) == [True, True, False, True]

    cluster.api.put("/v1/system/gc")
    assert cluster.api.get(ROUTE) == []


def test_a_run_pauses_as_its_plan_says_when_nothing_fits_and_goes_on_once_there_is_room(cluster):
    cluster.start_servers()
    clients = cluster.start_clients(2, memory_mb=1000)
    cluster.submit(jobs.shell("big", count=2, memory_mb=600, group=jobs.pace()))
    cluster.await_healthy("big", 2)
    body = request(clients, Job=work(cluster, "true"))
    plan = cluster.api.put(f"{ROUTE}/plan", body)
    assert not plan["Feasible"]
    assert [(n["Step"], "600 MB" in n["Detail"]) for n in plan["Nodes"]] == [(0, True)] * 2
    cluster.api.put(ROUTE, body)
    assert await_status(cluster, "paused")["Detail"] == plan["Detail"]
    assert eligible(cluster) == [True, True]
    steer(cluster, "cancel")

    cluster.start_clients(1, memory_mb=1000)
    plan = cluster.api.put(f"{ROUTE}/plan", body)
    assert plan["Feasible"]
    assert [(n["Step"], n["Moves"]) for n in plan["Nodes"]] == [(1, 1), (2, 1)]
    assert [run["Status"] for run in cluster.api.get(ROUTE)] == ["cancelled"]
    cluster.api.put(ROUTE, body)
    await_status(cluster, "complete")

    cluster.api.put(ROUTE, request(clients[:1], Job=work(cluster, "true", memory_mb=5000)))
    assert "cannot be placed: needs 5000 MB" in await_status(cluster, "paused")["Detail"]


def test_cancelling_a_drain_fails_its_node_and_cancelling_the_run_restores_it(cluster):
    cluster.start_servers()
    (busy,) = cluster.start_clients()
    cluster.submit(jobs.shell("report", kind="batch"))
    eventually(lambda: cluster.running("report"), "the batch job runs")
    cluster.start_clients()
    cluster.api.put(ROUTE, request(cluster.clients, MaxParallel=2))
    await_stages(cluster, "draining", "working")
    assert "waits on batch" in visits(cluster)["c1"]["Detail"]

    cluster.api.put(f"/v1/node/{busy.node_id}/drain", {"DrainSpec": None, "MarkEligible": True})
    assert "drain was cancelled" in await_status(cluster, "paused")["Detail"]
    assert (stages(cluster), eligible(cluster)) == (["failed", "working"], [False, False])
    steer(cluster, "resume")
    await_stages(cluster, "draining", "working")

    assert steer(cluster, "cancel")["Status"] == "cancelled"
    assert eligible(cluster) == [True, False]
    assert cluster.node(busy)["DrainStrategy"] is None
    assert cluster.api.request("PUT", f"{ROUTE}/patch/resume").status == 400


def test_a_purged_node_fails_and_is_skipped_on_resume(cluster):
    cluster.start_servers()
    (client,) = cluster.start_clients()
    cluster.api.put(ROUTE, request([client]))
    await_stages(cluster, "working")
    client.stop()
    cluster.api.put(f"/v1/node/{client.node_id}/purge")
    await_stages(cluster, "failed")
    steer(cluster, "resume")
    assert "skipped" in await_status(cluster, "complete")["Nodes"][0]["Detail"]


def test_bad_input_is_refused_by_name_and_touches_no_node(cluster):
    cluster.start_servers()
    taken, free = cluster.start_clients(2)
    cluster.api.put(ROUTE, request([taken]))
    await_stages(cluster, "working")
    before = cluster.node(free)["ModifyIndex"]
    for change, status, words in [
        ({"ID": "patch"}, 409, "has not ended"),
        ({"ID": "plan"}, 400, "plan"),
        ({"ID": "a/b"}, 400, "invalid ID"),
        ({"NodeIDs": [free.node_id, taken.node_id]}, 409, "already in maintenance run"),
        ({"NodeIDs": [free.node_id, str(uuid.uuid4())]}, 404, "not found"),
        ({"NodeIDs": []}, 400, "NodeIDs"),
        ({"NodeIDs": [], "Filter": 'Name == "nobody"'}, 400, "no node matches"),
        ({"MaxParallel": -1}, 400, "MaxParallel"),
        ({"ReturnDeadline": -1}, 400, "ReturnDeadline"),
        ({"GroupBy": "rack"}, 400, "GroupBy"),
        ({"GroupBy": "${meta.rack}"}, 400, "c2 has no ${meta.rack}"),
        ({"Meta": {"strategy": "yolo"}}, 400, "yolo"),
        ({"Job": work(cluster, "true", kind="service")}, 400, "batch job"),
        ({"Job": {**work(cluster, "true"), "Namespace": "nowhere"}}, 400, "nowhere"),
    ]:
        for route in (ROUTE, f"{ROUTE}/plan"):
            reply = cluster.api.request("PUT", route, {**request([free], ID="other"), **change})
            assert (reply.status, words in reply.text) == (status, True), reply.text
    for path, status in [
        ("other/pause", 404),
        ("patch/release/c1", 400),
        (f"patch/release/{free.node_id}", 400),
    ]:
        assert cluster.api.request("PUT", f"{ROUTE}/{path}").status == status, path
    assert cluster.node(free)["ModifyIndex"] == before
    assert [run["ID"] for run in cluster.api.get(ROUTE)] == ["patch"]


def test_only_a_new_boot_id_turns_the_loss_of_the_work_into_a_success(cluster):
    cluster.start_servers()
    (client,) = cluster.start_clients()
    pids = cluster.home / "pids"
    job = work(cluster, f"echo $$ $PPID >> {pids}; exec sleep 3600")

    def attempt(number: int) -> list[int]:
        line = eventually(lambda: pids.read_text().splitlines()[number:], "the work runs", 20)[0]
        return [int(pid) for pid in line.split()]

    pids.touch()
    cluster.api.put(ROUTE, request([client], Job=job, AwaitReboot=True, ReturnDeadline=2 * SECOND))
    os.kill(attempt(0)[0], signal.SIGKILL)
    await_stages(cluster, "returning")
    assert "has not rebooted" in await_status(cluster, "paused")["Detail"]

    steer(cluster, "resume")
    task, shim = attempt(1)
    client.stop()
    for pid in (shim, task):
        os.kill(pid, signal.SIGKILL)
    boot_id = cluster.home / "boot_id"
    boot_id.write_text(f"{uuid.uuid4()}\n")
    with mounted(Path("/proc/sys/kernel/random/boot_id"), "--bind", boot_id):
        client.start()
        await_status(cluster, "complete")
    assert eligible(cluster) == [True]
    assert len(pids.read_text().splitlines()) == 2, "the work is not run again"
