"""`decamp maintenance`, and the examples of docs/maintenance.md."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import jobs
from cluster import AGENT, IS_NOMAD, eventually
from test_commands import Commands

pytestmark = pytest.mark.skipif(IS_NOMAD, reason="Decamp only")
PAGE = Path(__file__).parents[2] / "docs" / "maintenance.md"
ONCE = 'restart {\n attempts = 0\n mode = "fail"\n}'


@pytest.fixture
def cli(shared_cluster):
    yield Commands(shared_cluster, AGENT)
    api = shared_cluster.api
    for run in api.get("/v1/maintenance"):
        if run["Status"] in ("running", "paused"):
            api.put(f"/v1/maintenance/{run['ID']}/cancel")
    for client in shared_cluster.clients:
        api.put(f"/v1/node/{client.node_id}/eligibility", {"Eligibility": "eligible"})


def example(start):
    """The page's one code block that begins so."""
    blocks = re.findall(r"^```\w+\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    (block,) = (block for block in blocks if block.startswith(start))
    return block


def attempt(cli, words, stdin=""):
    return cli.cluster.cli("maintenance", *words.split(), binary=AGENT, stdin=stdin)


def spawn(cluster, words, stdout=subprocess.PIPE):
    env = {**os.environ, "NOMAD_ADDR": cluster.api.address, "TERM": "xterm"}
    command = [AGENT, "maintenance", *words.split()]
    return subprocess.Popen(command, env=env, stdout=stdout, text=True)


def read_until(process, text):
    assert any(text in line for line in process.stdout), f"it ended without saying {text!r}"


def stages(cli, run):
    nodes = json.loads(cli(f"maintenance status -json {run}"))["Nodes"]
    return sorted(node["Stage"] for node in nodes)


def test_the_pages_job_is_valid(cli):
    assert "successful" in cli("job validate -", stdin=example('job "patch"'))


def test_the_pages_script_visits_each_node_and_takes_up_where_it_failed(cli, tmp_path):
    (tmp_path / "decamp").symlink_to(AGENT)
    script = tmp_path / "roll.sh"
    script.write_text(example("#!/bin/sh"))
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "NOMAD_ADDR": cli.cluster.api.address}

    def roll(*work):
        command = ["sh", script, "scripted", *work]
        return subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=60, check=False
        )

    cli("maintenance run -detach -id scripted -filter", 'Status == "ready"')
    assert roll("false").returncode == 1
    assert stages(cli, "scripted") == ["waiting", "working"]

    cli("maintenance pause scripted")
    paused = roll("echo", "visit")
    assert (paused.returncode, paused.stdout) == (3, "")
    assert "maintenance resume" in paused.stderr

    cli("maintenance resume scripted")
    done = roll("echo", "visit")
    assert done.returncode == 0, done.stderr
    assert sorted(re.findall(r"visit (.*)", done.stdout)) == ["c1", "c2"]
    assert stages(cli, "scripted") == ["done", "done"]
    assert cli("maintenance status -next scripted") == ""
    assert re.search(r"scripted +complete +2/2", cli("maintenance status"))


def test_a_failed_job_exits_with_3_and_the_command_that_it_prints_goes_on(cli, tmp_path):
    fixed = tmp_path / "fixed"
    job = 'variable "file" {}\n' + jobs.shell(
        "mend", "test -e ${var.file}", kind="batch", group=ONCE
    )
    failed = attempt(cli, f"run -id mend -job - -var file={fixed} c1 c2", job)
    assert failed.returncode == 3, failed.stderr
    assert re.search(r'Node "c\d" \(\w{8}\) failed: .+', failed.stdout)
    assert 'Run "mend" is paused: ' in failed.stdout
    assert "1 failed, 1 waiting" in cli("maintenance status men")

    fixed.touch()
    resumed = cli(re.findall(r"To go on: +decamp (.*)", failed.stdout)[0])
    assert sorted(re.findall(r'Node "(c\d)" \S+ done', resumed)) == ["c1", "c2"]
    assert "\x1b" not in resumed


def test_flags_reach_the_run_and_its_drains(cli):
    first = cli.cluster.clients[0]
    flags = "-max-parallel 2 -group-by ${node.datacenter} -await-reboot -return-deadline 1m"
    flags += " -no-deadline -ignore-system -meta ticket=7"
    run = json.loads(cli(f"maintenance run -detach -json -yes {flags} {first.node_id[:8]}"))
    assert (run["MaxParallel"], run["AwaitReboot"]) == (2, True)
    assert run["GroupBy"] == "${node.datacenter}"
    assert cli(f"maintenance status -next {run['ID']}") == f"{first.node_id} c1\n"
    assert cli.cluster.node(first)["LastDrain"]["Meta"]["ticket"] == "7"
    assert "no node has the name" in cli.fails(f"maintenance release {run['ID']} nobody")
    assert "HTTP 4" in cli.fails("maintenance run c1")

    with spawn(cli.cluster, f"status -monitor {run['ID']}") as monitor:
        read_until(monitor, "working")
        assert "nothing was changed" in cli.fails(f"maintenance cancel {run['ID'][:-1]}")
        cli(f"maintenance cancel {run['ID']}")
        assert monitor.wait(30) == 2


def test_a_plan_changes_nothing_and_exits_with_2_if_a_node_cannot_drain(cli):
    before = cli("maintenance status -json")
    shown = cli("maintenance run -plan c1 c2")
    assert [line.split()[0] for line in shown.splitlines()[1:3]] == ["1", "2"]
    assert "Feasible: 2 nodes" in shown

    pin = 'constraint {\n attribute = "${node.unique.name}"\n value = "c1"\n}'
    cli.cluster.submit(jobs.shell("pinned", job=pin, group=jobs.pace()))
    cli.cluster.await_healthy("pinned", 1)
    shown, as_json = (attempt(cli, f"run -plan {flag} c1 c2") for flag in ("", "-json"))
    cli("job stop -purge pinned")
    assert (shown.returncode, as_json.returncode) == (2, 2)
    assert re.search(r"never +\w{8} +c1", shown.stdout)
    assert json.loads(as_json.stdout)["Feasible"] is False
    assert cli("maintenance status -json") == before


def test_a_terminal_gets_a_table(cli, tmp_path):
    job = tmp_path / "job.hcl"
    job.write_text(jobs.shell("brief", "true", kind="batch"))
    screen, terminal = pty.openpty()
    shown = b""
    with spawn(cli.cluster, f"run -job {job} c1 c2", terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that its last writer has gone
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert b"waiting" in shown
    assert re.search(rb"2 done\s+Node ID +Name +Stage", shown)


def test_mistakes_are_named_and_start_nothing(cli):
    before = cli("maintenance status -json")
    for words, cause in {
        "run": "name the nodes or pass -filter",
        "run -filter x c1": "name the nodes or pass -filter",
        "run nobody": 'no node has the name "nobody"',
        "run c1 c1": "named twice",
        f"run {cli.cluster.clients[0].node_id[:8]}": "nothing was changed",
        "run -max-parallel 0 c1": "at least 1",
        "run -deadline 1m -no-deadline c1": "only one of",
        "run -return-deadline 0s c1": "must be positive",
        "run -var a=b c1": "need -job",
        "run -meta strategy=hasty c1": "hasty",
        'run -filter Name=="nobody"': "HTTP 4",
        "status -next": "need a run's id",
        "pause nothing": 'no run id begins with "nothing"',
    }.items():
        assert cause in cli.fails(f"maintenance {words}"), words
    assert cli("maintenance status -json") == before


def test_following_outlasts_a_restart_of_the_server(cluster):
    cluster.start_servers()
    cluster.start_clients(1)
    with spawn(cluster, "run -id long c1") as monitor:
        try:
            read_until(monitor, "working")
            cluster.servers[0].stop()
            read_until(monitor, "Reconnecting")
            cluster.servers[0].start()
            read_until(monitor, "Reconnected")
            Commands(cluster, AGENT)("maintenance release long c1")
            eventually(lambda: monitor.poll() is not None, "the command ends")
        finally:
            monitor.kill()
    assert monitor.returncode == 0
