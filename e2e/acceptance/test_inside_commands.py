"""Files, commands, signals and restarts in allocations, by the stock command line and by Decamp's.

Decamp only: these check its messages, statuses and limits too.
"""

import fcntl
import json
import os
import pty
import select
import struct
import subprocess
import termios
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

import jobs
from cluster import NOMAD, eventually, stays
from terminal import IDLE, Terminal, block, ids, rows
from test_commands import DECAMP, Commands

pytestmark = pytest.mark.skipif(DECAMP == "nomad", reason="Decamp only")


@pytest.fixture(params=[NOMAD, DECAMP], ids=["stock", "own"])
def cli(request, shared_cluster):
    with Terminal(shared_cluster):
        yield Commands(shared_cluster, request.param)


def start(cli, script="true", task="", driver="raw_exec"):
    """Returns once the script has run."""
    name = f"j{os.urandom(4).hex()}"
    hcl = jobs.shell(name, f"{script}; echo up; {IDLE}", group=jobs.pace(), task=task)
    cli.cluster.submit(hcl.replace('"raw_exec"', f'"{driver}"'))
    alloc = cli.cluster.await_healthy(name, 1)[0]["ID"]
    eventually(lambda: "up" in cli(f"alloc logs {alloc}"), "the script has run")
    return name, alloc


@contextmanager
def running(cli, *words, **streams):
    env = {**os.environ, "NOMAD_ADDR": cli.cluster.api.address}
    with subprocess.Popen([cli.binary, *words], env=env, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def await_text(fd, text):
    seen = bytearray()

    def arrived():
        while select.select([fd], [], [], 0)[0] and text.encode() not in seen:
            seen.extend(os.read(fd, 4096))
        return text.encode() in seen

    eventually(arrived, f"{text!r} is shown", 10)


# It shapes its own cluster, so it comes before the shared one starts.
def test_exec_passes_followers_and_ends_though_its_input_is_held_up(cluster):
    cluster.start_servers(3)
    cluster.start_clients(2)
    cli = Commands(cluster, DECAMP)
    name, alloc = start(cli)
    text = "row\n" * 300_000
    for agent in [*cluster.servers, *cluster.clients]:
        assert cli(f"alloc exec -address {agent.address} {alloc} cat", stdin=text) == text

    (host,) = cluster.running(name)
    afar = next(agent for agent in cluster.clients if agent.node_id != host["NodeID"])
    words = ["alloc", "exec", "-address", afar.address, alloc, "sh", "-c", "echo $$; exec sleep 99"]
    with (
        open("/dev/zero", "rb") as endless,
        running(cli, *words, stdin=endless, stdout=subprocess.PIPE) as caller,
    ):
        process = f"/proc/{int(caller.stdout.readline())}"
        stays(lambda: os.path.exists(process), "the command runs", 1)
    eventually(lambda: not os.path.exists(process), "the command has ended", 20)


def test_files_are_listed_read_and_followed_but_not_secrets_or_the_hosts(cli):
    links = "ln -s ../secrets local/s; ln -s /etc/passwd local/p; mkfifo local/f"
    name, alloc = start(cli, f"seq 30 > local/a; echo hush > secrets/key; {links}")
    listed = [row[1::2] for row in rows(cli(f"alloc fs -H -job {name} t/local"))]
    assert ["81", "a"] in listed
    assert cli(f"alloc fs {alloc} /t/local/a").split() == [str(n) for n in range(1, 31)]
    assert cli(f"alloc fs -tail -n 2 {alloc} t/local/a").split() == ["29", "30"]
    assert cli(f"alloc fs -tail -c 3 {alloc} t/local/a") == "30\n"
    assert "81 B" in cli(f"alloc fs -stat {alloc} t/local/a")
    for path, status, why in [
        ("t/secrets/key", 403, "prohibited"),
        ("t/local/s/key", 403, "prohibited"),
        ("t/local/p", 403, "escapes"),
        ("../..", 403, "escapes"),
        ("t/local/none", 404, "no such file"),
        ("t/local/f", 400, "not a regular file"),
    ]:
        for route in ("cat", "readat", "stream"):
            query = f"/v1/client/fs/{route}/{alloc}?offset=0&path={path}"
            reply = cli.cluster.api.request("GET", query)
            assert (reply.status, why in reply.text) == (status, True), (route, path)
    assert "prohibited" in cli.fails(f"alloc fs {alloc} t/local/s")

    with running(cli, "alloc", "fs", "-f", alloc, "t/local/a", stdout=subprocess.PIPE) as follower:
        await_text(follower.stdout.fileno(), "30\n")
        cli(f"alloc exec {alloc} sh -c", "echo x > local/a")
        await_text(follower.stdout.fileno(), "x\n")


def test_exec_passes_streams_and_the_exit_code_through_every_agent(cli):
    name, alloc = start(cli, task=block("env", HUE="red"))
    text = "row\n" * 300_000
    for agent in [*cli.cluster.servers, *cli.cluster.clients]:
        assert cli(f"alloc exec -address {agent.address} {alloc} cat", stdin=text) == text
    by_job = f"alloc exec -i=false -t=false -task t -job {name} sh -c"
    assert cli(by_job, "cat; echo $HUE") == "red\n"
    words = ["alloc", "exec", alloc, "sh", "-c", "echo no >&2; exit 7"]
    done = cli.cluster.cli(*words, binary=cli.binary, stdin=text)
    assert (done.returncode, done.stdout, done.stderr) == (7, "", "no\n")
    assert "not found" in cli.fails(f"alloc exec {alloc} no-such-program")
    assert "nobody" in cli.fails(f"alloc exec -task nobody {alloc} true")


@pytest.mark.parametrize("driver", ["raw_exec", "exec"])
def test_a_terminal_has_its_size_and_its_command_ends_when_the_caller_leaves(cli, driver):
    _, alloc = start(cli, driver=driver)
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    mark = str(100_000 + int.from_bytes(os.urandom(2)))

    def sleeps():
        found = subprocess.run(["pgrep", "-xf", f"sleep {mark}"], capture_output=True, check=False)
        return found.returncode == 0

    with running(cli, "alloc", "exec", alloc, "sh", stdin=theirs, stdout=theirs, stderr=theirs):
        os.write(ours, f"sleep {mark} & sleep 0.5; echo $(stty size) $(tty)\r".encode())
        await_text(ours, "31 97 /dev/pts/")
        assert sleeps()
    eventually(lambda: not sleeps(), "the shell's job has ended", 10)
    os.close(ours)
    os.close(theirs)


def test_a_command_shares_all_of_an_isolated_tasks_confines(cli):
    probe = "id; pwd; ls -di /; readlink /proc/self/ns/*; cat /proc/self/cgroup; "
    probe += "grep -e ^Cap -e ^NoNew /proc/self/status; ls /proc/self/fd"
    _, alloc = start(cli, probe, driver="exec")
    seen = cli(f"alloc exec {alloc} sh -c", probe)
    assert "nobody" in seen and "/decamp/" in seen
    assert seen + "up\n" == cli(f"alloc logs {alloc}")


def test_a_page_of_another_origin_cannot_exec_and_mistakes_are_named(cli, tmp_path):
    _, alloc = start(cli)
    address = cli.cluster.api.address
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="

    def status(command, headers):
        connection = HTTPConnection(address.removeprefix("http://"), timeout=10)
        path = f"/v1/client/allocation/{alloc}/exec?task=t&command={quote(command)}"
        connection.request("GET", path, headers=headers)
        answer = connection.getresponse().status
        connection.close()
        return answer

    touch = json.dumps(["touch", str(tmp_path / "ran")])
    assert status(touch, {**upgrade, "Origin": "http://other.example"}) == 403
    assert [status(touch, {}), status("[]", upgrade), status("sh", upgrade)] == [400] * 3
    assert status('["true"]', {**upgrade, "Origin": address}) == 101
    assert not (tmp_path / "ran").exists()


def test_an_action_runs_by_its_name(cli):
    action = block('action "greet"', command="sh", args=["-c", "echo hello $NOMAD_TASK_NAME"])
    name, alloc = start(cli, task=action)
    (listed,) = cli.cluster.api.get(f"/v1/job/{name}/actions")
    assert (listed["Name"], listed["TaskName"], listed["TaskGroupName"]) == ("greet", "t", "g")
    assert cli(f"action -job {name} -group g -task t greet") == "hello t\n"
    assert cli(f"job action -job {name} -alloc {alloc} -task t greet") == "hello t\n"
    assert "wave" in cli.fails(f"action -job {name} -group g -task t wave")


def test_signal_and_restart_reach_the_task(cli):
    _, alloc = start(cli, "trap 'echo reload' HUP")
    cli(f"alloc signal -s SIGHUP {alloc[:8]} t")
    eventually(lambda: cli(f"alloc logs {alloc}") == "up\nreload\n", "the signal arrives")
    cli(f"alloc restart -task t {alloc[:8]}")
    eventually(lambda: cli(f"alloc logs {alloc}") == "up\nreload\nup\n", "it starts again")
    assert "SIGNOPE" in cli.fails(f"alloc signal -s SIGNOPE {alloc}")
    assert "nobody" in cli.fails(f"alloc restart {alloc} nobody")
    assert "all-tasks" in cli.fails(f"alloc restart -all-tasks -task t {alloc}")
    assert "Placement Metrics" in cli(f"alloc status -verbose {alloc}")


@pytest.mark.parametrize("kind", ["service", "system"])
def test_job_restart_goes_in_batches_in_place_or_by_replacement(cli, kind):
    name, cluster = cli.name(kind), cli.cluster
    more = {"count": 2, "group": jobs.pace()} if kind == "service" else {}
    cluster.submit(jobs.shell(name, kind=kind, **more))
    eventually(lambda: len(cluster.running(name)) == 2, "both run")
    old = ids(cluster.running(name))
    deployments = f"/v1/job/{name}/deployments"
    eventually(lambda: all(d["Status"] != "running" for d in cluster.api.get(deployments)), "done")

    cli(f"job restart -yes -batch-size 50% -batch-wait 10ms -group g -task t {name}")

    def restarts():
        return [alloc["TaskStates"]["t"]["Restarts"] for alloc in cluster.running(name)]

    eventually(lambda: restarts() == [1, 1], "both have restarted")
    cli(f"job restart -on-error fail -reschedule -batch-size 2 {name}")
    assert len(ids(cluster.running(name)) - old) == 2
    for flags in ("", "-yes -task t -reschedule", "-yes -batch-size 0"):
        cli.fails(f"job restart {flags} {name}")
    if cli.binary == DECAMP:
        for flag in ("-group", "-task"):
            assert "nobody" in cli.fails(f"job restart -yes {flag} nobody {name}")


def test_checks_give_the_same_json(shared_cluster):
    with Terminal(shared_cluster):
        shared_cluster.submit(jobs.web("checked", group=jobs.pace()))
        alloc = shared_cluster.await_healthy("checked", 1)[0]["ID"]
        stock, own = (Commands(shared_cluster, binary) for binary in (NOMAD, DECAMP))

        def results(cli):
            checks = json.loads(cli(f"alloc checks -json {alloc}"))
            return {key: {**check, "Timestamp": 0} for key, check in checks.items()}

        eventually(lambda: "success" in own(f"alloc checks {alloc}"), "the check passes")
        assert results(own) == results(stock) != {}
