"""Templates, secrets and restarts by hand, beyond the everyday cases."""

from pathlib import Path

import pytest

import jobs
from cluster import eventually, stays
from terminal import IDLE, NO_RETRY, Terminal, block, extra_task, ids, template


@pytest.fixture
def nomad(shared_cluster):
    with Terminal(shared_cluster) as terminal:
        yield terminal


def value_of(job):
    return f'{{{{ with nomadVar "nomad/jobs/{job}" }}}}{{{{ .v }}}}{{{{ end }}}}'


def put(nomad, job, value):
    nomad(f"var put -force nomad/jobs/{job} v={value}")


def events(nomad, alloc):
    found = nomad.cluster.api.get(f"/v1/allocation/{alloc}")["TaskStates"] or {}
    listed = found.get("t", {}).get("Events") or []
    return "\n".join(f"{event['Type']}: {event['DisplayMessage']}" for event in listed)


def test_an_agents_restart_restarts_a_task_only_if_its_template_has_changed(cluster):
    cluster.start_servers()
    (client,) = cluster.start_clients()
    nomad = Terminal(cluster)
    put(nomad, "kept", "one")
    task = template(f"V={value_of('kept')}", "secrets/env", env=True)
    task += template(f"FIRST={value_of('kept')}", "local/first", env=True, once=True)
    script = "echo $V $FIRST; exec sleep 3600"
    alloc = nomad.start("kept", jobs.shell("kept", script, task=task))
    client.stop()
    client.start()
    stays(lambda: nomad.task_state(alloc)["Restarts"] == 0, "the task is left alone", 3)

    client.stop()
    put(nomad, "kept", "two")
    client.start()
    eventually(lambda: nomad.task_state(alloc)["Restarts"] == 1, "the task restarts", 20)
    assert nomad.printed(alloc, "two") == "one one\ntwo one\n"


def test_a_waiting_template_says_for_what_and_its_job_can_be_stopped(nomad):
    nomad.run(jobs.shell("waits", task=template(value_of("waits"), "local/v")))
    (alloc,) = ids(nomad.allocs("waits", "pending"))
    eventually(lambda: "nomad/jobs/waits" in events(nomad, alloc), "it says why", 10)
    assert "Template: Missing: " in events(nomad, alloc)
    nomad("job stop -detach waits")
    nomad.allocs("waits", "complete")


def test_secrets_live_in_memory_with_their_owner_until_the_allocation_ends(nomad):
    task = template("x", "${NOMAD_SECRETS_DIR}/deep/key", perms="0640", uid=12, gid=34)
    script = "echo $PWD $(stat -f -c %T secrets) $(stat -c '%a %u %g' secrets/deep/key)"
    nomad.run(jobs.shell("vault", script, kind="batch", task=task))
    home, *facts = nomad.output("vault").split()
    assert facts == ["tmpfs", "640", "12", "34"]
    assert home not in Path("/proc/mounts").read_text()
    assert list(Path(home, "secrets").iterdir()) == []


def test_an_isolated_task_sees_its_templates_under_its_own_paths(nomad):
    task = template("secret", "${NOMAD_SECRETS_DIR}/a") + template("ours", "${NOMAD_ALLOC_DIR}/b")
    script = "echo $(cat /secrets/a) $(cat /alloc/b)"
    nomad.run(jobs.shell("walled", script, kind="batch", task=task).replace("raw_exec", "exec"))
    assert nomad.output("walled") == "secret ours\n"


def test_a_source_comes_from_a_prestart_task_and_no_symlink_leads_outside(nomad, tmp_path):
    def job(name, prepare, task):
        init = extra_task("init", prepare, block("lifecycle", hook="prestart"))
        return jobs.shell(name, "cat local/out", kind="batch", group=NO_RETRY + init, task=task)

    source = template("", "local/out", source="../alloc/in")
    nomad.run(job("sourced", "echo '{{ env `NOMAD_TASK_NAME` }}' > ../alloc/in", source))
    nomad.run(job("linked", f"ln -s {tmp_path} ../alloc/door", template("x", "../alloc/door/x")))
    assert nomad.output("sourced") == "t\n"
    (alloc,) = ids(nomad.allocs("linked", "failed"))
    assert "outside the allocation's directory" in events(nomad, alloc)
    assert not (tmp_path / "x").exists()


def test_a_change_script_runs_in_the_task_and_can_fail_it(nomad):
    put(nomad, "hook", "one")
    test = "echo $NOMAD_TASK_NAME $(cat local/v) > local/seen; ! grep -q bad local/v"
    hook = block("change_script", command="/bin/sh", args=["-c", test], fail_on_error=True)
    task = template(value_of("hook"), "local/v", change_mode="script")
    task = task.replace("wait {", hook + "wait {")
    script = f"until [ -s local/seen ]; do sleep 0.1; done; cat local/seen; {IDLE}"
    alloc = nomad.start("hook", jobs.shell("hook", script, group=NO_RETRY, task=task))
    put(nomad, "hook", "two")
    assert nomad.printed(alloc, "\n") == "t two\n"
    put(nomad, "hook", "bad")
    nomad.allocs("hook", "failed")
    assert "exited with code 1" in events(nomad, alloc)


def test_a_restart_of_all_tasks_runs_the_prestart_task_again(nomad):
    init = extra_task("init", "echo x >> ../alloc/runs", block("lifecycle", hook="prestart"))
    script = "wc -l < ../alloc/runs; exec sleep 3600"
    alloc = nomad.start("again", jobs.shell("again", script, group=NO_RETRY + init))
    eventually(lambda: nomad.task_state(alloc)["State"] == "running", "it runs", 10)
    assert "not running" in nomad(f"alloc restart {alloc} init", code=1)
    assert "SIGNOPE" in nomad(f"alloc signal -s SIGNOPE {alloc}", code=1)
    nomad(f"alloc restart -all-tasks {alloc}")
    assert nomad.printed(alloc, "2") == "1\n2\n"


def test_a_stop_can_skip_the_shutdown_delays(nomad):
    delay = 'shutdown_delay = "1h"'
    alloc = nomad.start("slow", jobs.shell("slow", group=delay, task=delay))
    nomad(f"alloc stop -detach -no-shutdown-delay {alloc}")
    nomad.allocs("slow", "complete")
    nomad.allocs("slow", "running")
    nomad("job stop -detach slow")
    stays(lambda: nomad.cluster.running("slow"), "the delay holds", 1)
    nomad("job stop -detach -no-shutdown-delay slow")
    nomad.allocs("slow", "complete", 2)
