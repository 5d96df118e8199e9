"""A sticky or migrating ephemeral disk reaches the next allocation whole, or the user hears why."""

import io
import shutil
import subprocess
import tarfile

import pytest

import jobs
from cluster import eventually

MIGRATE = "ephemeral_disk {\n migrate = true\n}"
STICKY = "ephemeral_disk {\n sticky = true\n}"
LOG_NODE = "echo ${node.unique.name} | tee -a $NOMAD_ALLOC_DIR/data/db local/cache; exec sleep 3600"
# No node can unpack a path this long, so the copy fails until it is removed.
TOO_DEEP = "/".join(["deep"] + ["d" * 200] * 25)


def home(client, alloc):
    return client.home / "data/alloc" / alloc["ID"]


def await_text(path, text):
    eventually(lambda: path.read_text() == text, f"{path.name} holds {text!r}", 20)


def events(cluster, alloc):
    states = cluster.api.get(f"/v1/allocation/{alloc['ID']}")["TaskStates"] or {}
    return "\n".join(e["DisplayMessage"] for task in states.values() for e in task["Events"])


def start(cluster, disk=MIGRATE, server=""):
    cluster.start_servers(server=server)
    (old,) = cluster.start_clients()
    cluster.submit(jobs.shell("db", LOG_NODE, group=jobs.pace() + disk))
    (source,) = cluster.await_healthy("db", 1)
    await_text(home(old, source) / "t/local/cache", "c1\n")
    (new,) = cluster.start_clients()
    return old, new, source


def fail_a_copy(cluster, server=""):
    old, new, source = start(cluster, server=server)
    subprocess.run(["mkdir", "-p", TOO_DEEP], cwd=home(old, source) / "t/local", check=True)
    cluster.drain(old)
    (heir,) = eventually(
        lambda: [a for a in cluster.allocs("db") if a["ID"] != source["ID"]], "an heir"
    )
    eventually(lambda: "File name too long" in events(cluster, heir), "the failure is an event", 20)
    return old, new, source, heir


@pytest.mark.beyond
def test_a_drain_moves_the_disk_and_nothing_else(cluster):
    old, new, source = start(cluster)
    outside = cluster.home / "outside"
    outside.write_text("the host's own")
    before = home(old, source)
    big = before / "alloc/data/big"
    big.write_bytes(bytes(range(256)) * 80_000)
    big.chmod(0o640)
    (before / "t/local/same").hardlink_to(big)
    (before / "t/local/link").symlink_to(outside)
    (before / "t/secrets/key").write_text("the host's own")
    snapshot = f"/v1/client/allocation/{source['ID']}/snapshot"
    assert cluster.api.request("GET", snapshot).status == 400

    cluster.drain(old)
    cluster.await_drained(old, 30)
    (heir,) = eventually(lambda: cluster.running("db", on=new), "the allocation moves")
    after = home(new, heir)
    for name in ("alloc/data/db", "t/local/cache", "alloc/logs/t.stdout.0"):
        await_text(after / name, "c1\nc2\n")
    copy = after / "alloc/data/big"
    assert copy.read_bytes() == big.read_bytes()
    assert copy.stat().st_mode & 0o777 == 0o640
    assert copy.samefile(after / "t/local/same")
    assert (after / "t/local/link").readlink() == outside
    assert not (after / "t/secrets/key").exists()
    assert "Copying the disk" in events(cluster, heir)
    assert "Copied the disk" in events(cluster, heir)

    archive = cluster.api.request("GET", snapshot).body
    assert b"the host's own" not in archive
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert "alloc/data/db" in tar.getnames()
    old.put(f"/v1/client/allocation/{source['ID']}/gc")
    assert cluster.api.request("GET", snapshot).status == 410


def test_a_sticky_disk_stays_through_an_update(cluster):
    old, _, source = start(cluster, STICKY)
    cluster.submit(jobs.shell("db", "true; " + LOG_NODE, group=jobs.pace() + STICKY))
    (heir,) = eventually(
        lambda: [a for a in cluster.running("db") if a["ID"] != source["ID"]], "the update", 20
    )
    await_text(home(old, heir) / "alloc/data/db", "c1\nc1\n")


@pytest.mark.beyond
def test_a_failed_copy_holds_the_drain_outlasts_gc_and_restarts_and_is_retried(cluster):
    old, new, source, heir = fail_a_copy(cluster)
    status = f"/v1/node/{old.node_id}/drain/status"
    assert [a["WaitingOn"] for a in cluster.api.get(status)["Allocations"]] == ["disk_copy"]
    assert not (home(new, heir) / "alloc/data/db").exists()

    for agent in (new, old):
        old.put("/v1/client/gc")
        cluster.api.put("/v1/system/gc")
        agent.stop()
        agent.start()
    eventually(lambda: old.put("/v1/client/gc") is None, "the agent is back")
    refusal = old.request("PUT", f"/v1/client/allocation/{source['ID']}/gc")
    assert (refusal.status, "successor" in refusal.text) == (400, True)
    assert cluster.node(old)["DrainStrategy"]

    (home(old, source) / "t/local/deep").rename(cluster.home / "deep")
    cluster.await_drained(old, 30)
    await_text(home(new, heir) / "alloc/data/db", "c1\nc2\n")


@pytest.mark.beyond
def test_a_stop_cancels_the_copy(cluster):
    _, new, _, heir = fail_a_copy(cluster)
    cluster.api.call("DELETE", "/v1/job/db")
    eventually(lambda: {a["ClientStatus"] for a in cluster.allocs("db")} == {"complete"}, "it ends")
    assert [path.name for path in home(new, heir).parent.iterdir()] == [heir["ID"]]


@pytest.mark.parametrize("fate", ["lost", "gone"])
@pytest.mark.beyond
def test_without_its_source_an_allocation_starts_empty_and_says_so(cluster, fate):
    old, new, source, heir = fail_a_copy(
        cluster, 'min_heartbeat_ttl = "2s"\nheartbeat_grace = "2s"'
    )
    if fate == "lost":
        old.stop()
    else:
        shutil.move(home(old, source), cluster.home / "taken")
    eventually(lambda: f"is {fate}" in events(cluster, heir), "an event says so")
    await_text(home(new, heir) / "alloc/data/db", "c2\n")
