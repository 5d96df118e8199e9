"""The exec driver and host volumes: what a task can reach, and what it leaves. Decamp only."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import jobs
from cluster import IS_NOMAD, eventually
from cluster_fixtures import fresh_cluster

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="Decamp confines a task further than Nomad")

ONCE = "restart {\n attempts = 0\n}\nreschedule {\n attempts = 0\n unlimited = false\n}\n"
# Whether each is read-only.
VOLUMES = {"open": "false", "locked": "true"}


@pytest.fixture(scope="module")
def node():
    """A cluster whose one client offers a writable and a read-only folder, and allows root."""
    for cluster in fresh_cluster():
        offers = 'options = { "user.denylist" = "daemon" }\n'
        for name, read_only in VOLUMES.items():
            folder = cluster.home / name
            (folder / "inner").mkdir(parents=True)
            folder.chmod(0o777)
            (folder / "note").write_text("kept\n")
            offers += f'host_volume "{name}" {{\n path = "{folder}"\n read_only = {read_only}\n}}\n'
        cluster.start_servers()
        plugin = 'plugin "exec" {\n config {\n allow_caps = ["all"]\n }\n}'
        cluster.start_clients(1, offers, plugin)
        yield cluster


def start(node, name, script, config="", task="", mounts=(), group=ONCE):
    """Each of `mounts` is a host volume, a destination, and more HCL for its block."""
    for n, (source, destination, more) in enumerate(mounts):
        request = f'type = "host"\n source = "{source}"\n read_only = {VOLUMES[source]}'
        group += f'volume "v{n}" {{\n {request}\n}}\n'
        task += f'\nvolume_mount {{\n volume = "v{n}"\n destination = "{destination}"\n {more}\n}}'
    hcl = jobs.shell(name, script, kind="batch", group=group, task=task, memory_mb=32)
    node.submit(hcl.replace('"raw_exec"', '"exec"').replace("config {", "config {\n" + config))
    return eventually(lambda: node.allocs(name), f"{name} is placed")[0]["ID"]


def files(node, alloc):
    return node.clients[0].home / "data/alloc" / alloc


def output(node, alloc):
    return (files(node, alloc) / "alloc/logs/t.stdout.0").read_text().splitlines()


def await_output(node, alloc):
    return eventually(lambda: output(node, alloc), "the task prints", timeout=15)


def end(node, alloc):
    """The event that says how the task's last run ended, once there will be no other."""

    def events():
        state = (node.api.get(f"/v1/allocation/{alloc}")["TaskStates"] or {}).get("t", {})
        return state.get("State") == "dead" and state["Events"]

    endings = ("Terminated", "Driver Failure", "Failed Validation")
    return [e for e in eventually(events, "the task ends", timeout=15) if e["Type"] in endings][-1]


def run(node, name, script, **how):
    alloc = start(node, name, script, **how)
    assert end(node, alloc)["DisplayMessage"] == "Exit Code: 0"
    return output(node, alloc)


def cgroups(alloc):
    root = Path("/sys/fs/cgroup")
    return [*root.glob(f"decamp/{alloc}*"), *root.glob(f"*/decamp/{alloc}*")]


def processes(alloc):
    return [int(pid) for pid in (cgroups(alloc)[0] / "cgroup.procs").read_text().split()]


def writes(*paths):
    return "".join(f"(: > {path}) && echo yes || echo no\n" for path in paths)


def test_a_task_is_nobody_in_a_world_of_its_own(node):
    script = f"""
        id -un; pwd; echo $NOMAD_ALLOC_DIR $NOMAD_TASK_DIR $NOMAD_SECRETS_DIR $USER
        echo /proc/[0-9]*; echo /dev/*; test -e {node.home} || echo apart
        grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status | cut -f2 | xargs
        {writes("/local/x", "/alloc/data/x", "/tmp/x", "/dev/null")}
        readlink /proc/self/ns/ipc
    """
    *seen, ipc = run(node, "apart", script)
    devices = "fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero"
    assert seen == [
        "nobody",
        "/",
        "/alloc /local /secrets nobody",
        "/proc/1 /proc/2",
        " ".join(f"/dev/{name}" for name in devices.split()),
        "apart",
        "0000000000000400 00000000a80405fb 1",
        *["yes"] * 4,
    ]
    assert ipc != os.readlink("/proc/self/ns/ipc")


def test_a_job_chooses_namespaces_capabilities_and_directory(node):
    config = """pid_mode = "host"\nipc_mode = "host"\nwork_dir = "/local"
        cap_drop = ["all"]\ncap_add = ["net_raw"]"""
    script = "readlink /proc/self/ns/pid /proc/self/ns/ipc; pwd; grep CapEff /proc/self/status"
    shared = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "ipc")]
    expected = [*shared, "/local", "CapEff:\t0000000000002000"]
    assert run(node, "chosen", script, config=config) == expected


def test_a_denied_user_is_refused(node):
    alloc = start(node, "denied", "true", task='user = "daemon"')
    assert "user.denylist" in end(node, alloc)["DisplayMessage"]


def test_not_even_root_writes_to_what_is_read_only(node):
    mounts = [("open", "/a", ""), ("open", "/b", "read_only = true"), ("locked", "/etc/c/d", "")]
    script = writes("/a/x", "/b/y", "/b/inner/y", "/etc/c/d/y", "/etc/c/y", "/usr/y", "/dev/y")
    script += "cat /etc/c/d/note; id -un; test -w /proc/sys/kernel/hostname || echo guarded"
    subprocess.run(["mount", "-t", "tmpfs", "decamp", node.home / "open/inner"], check=True)
    try:
        seen = run(node, "readonly", script, task='user = "root"', mounts=mounts)
    finally:
        subprocess.run(["umount", node.home / "open/inner"], check=True)
    assert seen == ["yes", *["no"] * 6, "kept", "root", "guarded"]
    assert (node.home / "open/x").exists()
    assert not Path("/etc/c").exists()


def test_mounts_propagate_only_as_asked(node):
    modes = ["private", "host-to-task", "bidirectional"]
    mounts = [("open", f"/{mode}", f'propagation_mode = "{mode}"') for mode in modes]
    script = """echo up; until test -e /local/go; do sleep 0.05; done
        echo /*/inner/late; for at in /private /host-to-task /bidirectional; do
        mkdir -p $at/from/$at; mount -t tmpfs decamp $at/from/$at; done"""
    before = Path("/proc/self/mountinfo").read_text()
    alloc = start(node, "spread", script, 'cap_add = ["sys_admin"]', 'user = "root"', mounts)
    await_output(node, alloc)
    assert Path("/proc/self/mountinfo").read_text() == before

    inner = node.home / "open/inner"
    subprocess.run(["mount", "-t", "tmpfs", "decamp", inner], check=True)
    (inner / "late").touch()
    (files(node, alloc) / "t/local/go").touch()
    end(node, alloc)
    returned = [path for path in (node.home / "open/from").iterdir() if path.is_mount()]
    subprocess.run(["umount", inner, *returned], check=True)
    assert output(node, alloc) == ["up", "/bidirectional/inner/late /host-to-task/inner/late"]
    assert [path.name for path in returned] == ["bidirectional"]


def test_a_planted_symlink_leads_no_mount_out_of_the_root(node):
    outside = node.home / "outside"
    outside.mkdir()
    script = f"mv /way /old && ln -s {outside} /way; exit 1"
    again = ONCE.replace("attempts = 0", 'attempts = 1\n delay = "0s"', 1)
    alloc = start(node, "planted", script, mounts=[("open", "/way/in", "")], group=again)
    assert "symlink to nothing in the task's root" in end(node, alloc)["DisplayMessage"]
    assert not list(outside.iterdir())
    assert not cgroups(alloc)


def test_running_out_of_memory_is_reported_as_such(node):
    event = end(node, start(node, "greedy", "exec dd if=/dev/zero of=/dev/null bs=200M count=1"))
    assert event["DisplayMessage"] == 'Exit Code: 137, Signal: 9, Exit Message: "OOM Killed"'
    assert event["Details"]["oom_killed"] == "true"

    event = end(node, start(node, "killed", "kill -9 $$"))
    assert (event["ExitCode"], event["Details"]["oom_killed"]) == (137, "false")


def test_a_task_keeps_its_limits_and_hears_signals_after_the_agent_restarts(node):
    alloc = start(node, "lasting", "echo up; exec sleep 3600")
    await_output(node, alloc)
    before, client = processes(alloc), node.clients[0]
    client.stop()
    client.start()

    path = f"/v1/client/allocation/{alloc}/stats"
    usage = eventually(lambda: client.get(path)["Tasks"], "the task is measured")
    assert usage["t"]["ResourceUsage"]["MemoryStats"]["RSS"] > 0
    assert processes(alloc) == before
    wanted = {"memory.limit_in_bytes": 32 << 20, "cpu.shares": 10}
    wanted |= {"memory.max": 32 << 20, "cpu.weight": 1}
    found = [f for group in cgroups(alloc) for f in group.iterdir() if f.name in wanted]
    assert [int(f.read_text()) for f in found] == [wanted[f.name] for f in found] != []

    node.api.call("DELETE", "/v1/job/lasting")
    assert end(node, alloc)["Signal"] == signal.SIGINT
    assert not cgroups(alloc)


@pytest.mark.parametrize("mode", ["private", "host"])
def test_nothing_is_left_when_agent_and_shim_are_killed(node, mode):
    script = "setsid sh -c 'echo up; exec sleep 3600' & exec sleep 3600"
    alloc = start(node, f"orphan-{mode}", script, f'pid_mode = "{mode}"')
    await_output(node, alloc)
    stat = [Path(f"/proc/{pid}/stat").read_text().split() for pid in processes(alloc)]
    [shim] = {int(fields[3]) for fields in stat} - set(processes(alloc))
    node.clients[0].stop()
    os.kill(shim, signal.SIGKILL)
    node.clients[0].start()
    eventually(lambda: not cgroups(alloc), "the cgroup is emptied and removed", timeout=15)


def test_removing_an_allocation_never_reaches_into_a_mount(node):
    alloc = start(node, "removed", "true", mounts=[("open", "/data", "")])
    end(node, alloc)
    point, collect = files(node, alloc) / "t/local", f"/v1/client/allocation/{alloc}/gc"
    subprocess.run(["mount", "--bind", node.home / "open", point], check=True)
    try:
        refused = node.clients[0].request("GET", collect)
    finally:
        subprocess.run(["umount", point], check=True)
    assert "is a mount" in refused.text
    assert [path.name for path in files(node, alloc).rglob("*")] == ["t", "local"]

    node.clients[0].get(collect)
    assert not files(node, alloc).exists()
    assert (node.home / "open/note").read_text() == "kept\n"


def test_a_node_chooses_the_root_and_keeps_its_own_directories_out_of_it(cluster):
    shown = "".join(f'"{path}" = "{path}"\n' for path in ("/bin", "/lib", "/lib64", "/usr"))
    plugin = 'plugin "exec" {\n config {\n no_pivot_root = true\n }\n}'
    cluster.start_servers()
    cluster.start_clients(1, f'chroot_env {{\n{shown}"{cluster.home}" = "/home"\n}}', plugin)
    script = "test -e /etc || echo bare; ls /home/c1/data/client; ls -d /home/c1/agent.hcl"
    assert run(cluster, "bare", script) == ["bare", "/home/c1/agent.hcl"]

    alloc = start(cluster, "bold", "true", 'cap_add = ["sys_admin"]')
    assert "allow_caps" in end(cluster, alloc)["DisplayMessage"]
    alloc = start(cluster, "root", "true", task='user = "0"')
    assert "user.denylist" in end(cluster, alloc)["DisplayMessage"]
