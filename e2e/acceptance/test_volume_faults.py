"""Volumes while plugins fail or are replaced, clients restart and drains are forced."""

import sys
from pathlib import Path

import pytest

import csi_plain_plugin
import jobs
from cluster import IS_NOMAD, eventually
from csi_storage import (
    MOUNT,
    PLUGIN,
    RELEASE,
    Storage,
    csi_volume,
    lasting_storage,
    on,
    steps,
    stop,
    submit,
    volume_file,
)

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="these check Decamp's own events and routes")


def events(cluster, job):
    tasks = (task for alloc in cluster.allocs(job) for task in (alloc["TaskStates"] or {}).values())
    return [event["DisplayMessage"] for task in tasks for event in task["Events"]]


def plugin_block(name, more=""):
    return f'csi_plugin {{\n id = "{name}"\n type = "node"\n {more}\n}}'


def test_mounts_and_claims_survive_a_restart_of_the_client_with_no_server_in_reach(cluster):
    storage = Storage(cluster, monolith=True)
    alloc = storage.start_database("db")
    [server], [client] = cluster.servers, cluster.clients
    server.stop()
    client.stop()
    client.start()
    eventually(lambda: client.get("/v1/agent/self"), "the client is back")
    assert f"{alloc['ID']}@db/mount" in Path("/proc/self/mountinfo").read_text()

    server.start()
    assert eventually(lambda: storage.claims("db"), "the claim is kept") == {alloc["ID"]}
    assert storage.diary("db") == ["start c1"]
    stop(cluster, "db")
    storage.await_released("db")
    assert storage.changes("db") == steps(MOUNT + RELEASE, "c1")
    assert not list((client.home / "data/client/csi/volumes").glob("*/*/*")), "folders are left"
    assert not storage.violations()


# The remaining scenarios share one cluster. The last one drains c2.


@pytest.fixture(scope="module")
def lasting():
    yield from lasting_storage(clients=2)


@pytest.fixture
def storage(lasting):
    return lasting.afresh()


def test_a_new_version_of_a_plugin_releases_what_the_old_one_mounted(storage):
    cluster = storage.cluster
    storage.start_database("heir", on("c2"))
    successor = cluster.api.get("/v1/job/node") | {"ID": "next", "Name": "next"}
    cluster.api.put("/v1/jobs", {"Job": successor})
    eventually(lambda: events(cluster, "next").count(f"Plugin {PLUGIN}: healthy") == 2, "overlap")
    storage.start_database("newcomer", on("c2"))

    stop(cluster, "node")
    eventually(lambda: not cluster.running("node"), "the old version has gone")
    assert storage.healthy_plugins() == (1, 2)
    for name in ("heir", "newcomer"):
        stop(cluster, name)
        storage.await_released(name)
        assert storage.changes(name) == steps(MOUNT + RELEASE, "c2")
    assert not storage.violations()


def test_a_waiting_task_is_told_the_plugins_error_once(storage):
    cluster = storage.cluster
    storage.register("late")
    storage.fail("NodeStageVolume", 1_000_000)
    submit(cluster, "late", csi_volume("late") + on("c1"))
    eventually(lambda: len(storage.calls("NodeStageVolume", "refused")) >= 3, "three attempts")
    storage.fail("NodeStageVolume", 0)

    cluster.await_healthy("late", 1)
    [told] = [event for event in events(cluster, "late") if "bad day" in event]
    assert told.startswith("Volume late is not mounted yet: NodeStageVolume")


def test_a_hung_call_holds_up_no_other_volume(storage):
    storage.start_database("slow", on("c1"))
    with storage.hanging("NodeUnpublishVolume"):
        stop(storage.cluster, "slow")
        storage.await_call("NodeUnpublishVolume", "hanging")
        storage.start_database("quick", on("c1"))
    storage.await_released("slow")
    assert not storage.violations()


def test_a_plugin_that_never_answers_fails_after_its_health_timeout(storage):
    cluster = storage.cluster
    once = 'restart {\n attempts = 0\n mode = "fail"\n}\nreschedule {\n attempts = 0\n}'
    block = plugin_block("mute", 'health_timeout = "200ms"')
    cluster.submit(jobs.shell("mute", kind="batch", group=once, task=block))
    eventually(lambda: [a["ClientStatus"] for a in cluster.allocs("mute")] == ["failed"], "failure")
    assert any("not healthy within health_timeout of 200ms" in e for e in events(cluster, "mute"))


def test_a_plugin_without_a_controller_or_staging_only_publishes(storage):
    cluster = storage.cluster
    script = f"exec {sys.executable} -B {csi_plain_plugin.__file__} {storage.backend.home} c1"
    cluster.submit(jobs.shell("plain", script, group=on("c1"), task=plugin_block("plain")))
    eventually(lambda: cluster.api.get("/v1/plugin/csi/plain")["NodesHealthy"], "it is healthy")
    with storage.backend.disks() as disks:
        disk = storage.backend.provision(disks, "share")
    spec = volume_file("share", f'external_id = "{disk}"\ncontext {{\n pool = "blue"\n}}')
    done = cluster.cli("volume", "register", "-", stdin=spec.replace(PLUGIN, "plain"))
    assert done.returncode == 0, done.stderr

    submit(cluster, "share", csi_volume("share"))
    storage.await_diary("share", "start c1")
    stop(cluster, "share")
    storage.await_released("share")
    assert storage.changes("share") == steps(["NodePublishVolume", "NodeUnpublishVolume"], "c1")
    assert not storage.violations()


def test_a_forced_drain_keeps_the_plugin_until_the_volume_is_released(storage):
    cluster, node = storage.cluster, storage.cluster.clients[1]
    storage.start_database("forced", on("c2", "affinity"))

    def reasons():
        status = cluster.api.get(f"/v1/node/{node.node_id}/drain/status")
        return {alloc["WaitingOn"] for alloc in status["Allocations"]}

    with storage.hanging("NodeUnstageVolume"):
        cluster.drain(node, deadline_s=-1)
        storage.await_call("NodeUnstageVolume", "hanging")
        assert reasons() == {"volume_release"}
        assert storage.healthy_plugins() == (1, 2)

    storage.await_clean_move("forced", "c2", "c1")
    assert cluster.await_drained(node)["LastDrain"]["Status"] == "complete"
    assert storage.healthy_plugins() == (1, 1)
