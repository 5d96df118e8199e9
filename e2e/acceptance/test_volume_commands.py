"""Volumes and plugins by Decamp's own command line, and the statuses of their routes."""

import json

import pytest

from cluster import AGENT, IS_NOMAD, NOMAD, eventually
from csi_plugin import PROVIDER, SECRETS
from csi_storage import (
    PLUGIN,
    csi_volume,
    fields,
    lasting_storage,
    on,
    printed,
    stop,
    submit,
    volume_file,
)
from test_commands import Commands

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="Decamp only")
SECRET = f"-secret key={SECRETS['key']}"


@pytest.fixture(scope="module")
def lasting():
    yield from lasting_storage(clients=1)


@pytest.fixture
def storage(lasting):
    return lasting.afresh()


@pytest.fixture
def cli(storage):
    return Commands(storage.cluster, AGENT)


def test_plugin_status(cli):
    assert cli("plugin status").splitlines()[1].split() == [PLUGIN, PROVIDER, "1/1", "1/1"]
    assert fields(cli("plugin status -type csi str"))["Nodes Healthy"] == "1"
    assert json.loads(cli("plugin status -json strict"))["ControllersExpected"] == 1
    assert "no plugin id begins with" in cli.fails("plugin status lax")


def test_a_volume_is_created_once_shown_without_its_secrets_and_deleted(cli, storage):
    file = volume_file("made", 'capacity_min = "2MiB"\nmount_options { mount_flags = ["pw=x"] }')
    for _ in range(2):
        assert "disk-made with ID made" in cli("volume create -", stdin=file)
    assert "resizing" in cli.fails("volume create -", file.replace("2MiB", "3MiB"))
    assert "name cannot" in cli.fails("volume create -", file.replace('name      = "', 'name = "x'))
    assert len(storage.calls("CreateVolume")) == 1

    assert fields(cli("volume status mad"))["Capacity"] == "2.0 MiB"
    assert "disk-made" in cli("volume status -verbose")
    shown = cli("volume status -json made") + cli("volume status -json")
    assert "disk-made" in shown
    assert SECRETS["key"] not in shown
    assert "pw=x" not in shown

    assert "nothing was changed" in cli.fails("volume delete mad")
    assert "wrong secrets" in cli.fails("volume delete -secret key=guess made")
    cli("volume delete -yes mad")
    assert not storage.backend.folder("disk-made").exists()
    assert "made" not in storage.listed()


def test_a_volume_is_registered_in_its_own_namespace(cli, storage):
    with storage.backend.disks() as disks:
        disk = storage.backend.provision(disks, "theirs")
    file = volume_file("theirs", f'external_id = "{disk}"\nnamespace = "team"')
    assert "nonexistent namespace" in cli.fails("volume register -", file)
    cli("namespace apply team")
    for _ in range(2):
        cli("volume register -", stdin=file)
    assert "theirs" not in cli("volume status")
    assert fields(cli("volume status -namespace * theirs"))["Namespace"] == "team"
    assert "already registered" in cli.fails("volume register -", file.replace("team", "default"))
    cli("volume deregister -namespace team theirs")
    assert storage.backend.folder(disk).exists()


@pytest.mark.parametrize(
    ("command", "more", "cause"),
    [
        ("register", 'externl_id = "x"', 'did you mean "external_id"?'),
        ("register", "", "no external_id"),
        ("register", 'external_id = "disk-ghost"', "no such disk"),
        ("create", 'capacity_min = "lots"', "<stdin>:13:16: capacity_min: expected a size"),
        ("create", 'capacity_min = "2G"\ncapacity_max = "1G"', "is over capacity_max"),
        ("create", 'snapshot_id = "a"\nclone_id = "b"', "not both"),
        ("create", 'clone_id = "b"', "does not support cloning"),
        ("create", 'plugin_id = "lax"', 'no CSI plugin named "lax"'),
        ("create", 'type = "host"', "does not support dynamic host volumes"),
    ],
)
def test_a_wrong_volume_file_is_refused_with_the_cause(cli, storage, command, more, cause):
    said = cli.fails(f"volume {command} -", volume_file("wrong", more))
    assert cause in said
    assert "HTTP 5" not in said
    assert "wrong" not in storage.listed()


def test_a_stuck_release_is_explained_and_detach_tells_its_outcome(cli, storage):
    alloc = storage.start_database("stuck", on("c1"))
    node = alloc["NodeID"][:8]
    assert "published" in cli("volume status stuck")
    assert "stuck" in cli(f"node status {node}").split("CSI Volumes")[1]
    assert "t csi stuck /data false" in " ".join(cli(f"alloc status {alloc['ID']}").split())
    assert "stuck" in Commands(storage.cluster, NOMAD)("volume status -type=csi stuck")
    for command in ("delete stuck", "deregister -force -yes stuck", f"detach stuck {node}"):
        assert "in use" in cli.fails(f"volume {command}")

    storage.fail("ControllerUnpublishVolume", 1_000_000)
    stop(storage.cluster, "stuck")
    eventually(lambda: "a bad day" in cli("volume status stuck"), "the error is shown")
    [claim] = storage.volume("stuck")["Claims"]
    assert (claim["AllocID"], claim["Stage"]) == (alloc["ID"], "detaching")
    said = cli.fails(f"volume detach stuck {node}")
    assert "a bad day" in said
    assert "HTTP 502" in said

    storage.fail("ControllerUnpublishVolume", 0)
    for _ in range(2):
        cli(f"volume detach stuck {node}")
        assert storage.attached("stuck") == []


@pytest.mark.parametrize("binary", [NOMAD, AGENT], ids=["stock", "own"])
def test_a_snapshot_is_taken_listed_restored_and_deleted(storage, binary):
    cli = Commands(storage.cluster, binary)
    source, copy = cli.name("source"), cli.name("copy")
    storage.register(source, note="as it was")
    assert "snap-monday" in cli(f"volume snapshot create {source} monday")
    assert "snap-monday" in cli(f"volume snapshot list {SECRET} -plugin str")
    assert "wrong secrets" in cli.fails("volume snapshot list")

    cli("volume create -", stdin=volume_file(copy, 'snapshot_id = "snap-monday"'))
    submit(storage.cluster, copy, csi_volume(copy))
    [alloc] = storage.cluster.await_healthy(copy, 1)
    assert printed(storage.cluster, alloc) == ["as it was"]

    cli(f"volume snapshot delete {SECRET} {PLUGIN} snap-monday")
    assert "snap-monday" not in cli(f"volume snapshot list {SECRET}")


def test_reads_carry_an_index_and_lists_take_their_filters(storage):
    api = storage.cluster.api
    missing = api.request("GET", "/v1/volume/csi/late")
    assert missing.status == 404
    storage.register("late")
    found = api.request("GET", f"/v1/volume/csi/late?index={missing.index}")
    assert found.index > missing.index
    assert api.request("GET", f"/v1/volume/csi/late?index={found.index}&wait=50ms").status == 200
    assert [it["ID"] for it in api.get(f"/v1/volumes?prefix=la&plugin_id={PLUGIN}")] == ["late"]
    assert api.get("/v1/volumes?type=csi&plugin_id=lax") == api.get("/v1/volumes?type=host") == []
