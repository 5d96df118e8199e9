"""Templates, secrets and restarts by hand, beyond the everyday cases."""

import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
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


def service(name, port, *checks, **settings):
    plain = block("service", name=name, provider="nomad", port=str(port), **settings)
    return plain.removesuffix("}\n") + "".join(checks) + "}\n"


def test_a_service_takes_its_tasks_template_variables_through_an_agents_restart(cluster):
    cluster.start_servers()
    (client,) = cluster.start_clients()
    nomad = Terminal(cluster)
    put(nomad, "tagged", "one")
    task = template(f"V={value_of('tagged')}\nKEY=unlisted", "secrets/env", env=True)
    task += service("tagged", 80, address="127.0.0.1", tags=["v-${V}"])
    nomad.start("tagged", jobs.shell("tagged", task=task))

    def listed():
        return [(it["Tags"], it["ModifyIndex"]) for it in cluster.api.get("/v1/service/tagged")]

    ((tags, index),) = eventually(listed, "it is registered", 10)
    assert tags == ["v-one"]
    client.stop()
    client.start()
    stays(lambda: listed() == [(tags, index)], "the registration is left alone", 3)
    put(nomad, "tagged", "two")
    eventually(lambda: [it[0] for it in listed()] == [["v-two"]], "the next run's tag", 20)


def test_a_task_that_waits_for_an_artifact_stops_at_once_and_leaves_nothing(nomad):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(20)
        task = block("artifact", source=f"http://127.0.0.1:{silent.getsockname()[1]}/a")
        nomad.run(jobs.shell("stalled", task=task))
        with silent.accept()[0] as download:
            (alloc,) = ids(nomad.allocs("stalled", "pending"))
            nomad("job stop -detach stalled")
            download.settimeout(5)
            while download.recv(4096):
                pass
    nomad.allocs("stalled", "complete")
    assert alloc not in Path("/proc/mounts").read_text()
    assert ".artifact" not in nomad(f"alloc fs {alloc}")


def test_a_restart_renders_again_only_under_render_templates(nomad):
    for name, again, output in [("anew", True, "x\nx\n"), ("asis", False, "x\nspoilt\n")]:
        policy = block("restart", attempts=1, delay="0s", mode="fail", render_templates=again)
        group = block("reschedule", attempts=0, unlimited=False)
        script = "cat local/v; echo spoilt > local/v; exit 1"
        task = policy + template("x\n", "local/v")
        nomad.run(jobs.shell(name, script, kind="batch", group=group, task=task))
        (alloc,) = ids(nomad.allocs(name, "failed"))
        assert nomad.printed(alloc, output) == output


class Well(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


def serve_tls(home):
    """Answers on 127.0.0.1, with a certificate of its own for that address."""
    home.mkdir()
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
        f" -subj /CN={home.name} -addext subjectAltName=IP:127.0.0.1"
        " -addext basicConstraints=CA:FALSE"
    )
    subprocess.run(command.split(), cwd=home, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(home / "cert", home / "key")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Well)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def test_an_https_check_verifies_the_certificate_unless_told_not_to(cluster, tmp_path, monkeypatch):
    known, unknown = serve_tls(tmp_path / "known"), serve_tls(tmp_path / "unknown")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "known/cert"))
    cluster.start_servers()
    cluster.start_clients()
    task = ""
    https = {"type": "http", "protocol": "https", "path": "/", "interval": "1s", "timeout": "1s"}
    for name, port in [("known", known), ("unknown", unknown), ("skipped", unknown)]:
        check = block("check", name=name, tls_skip_verify=name == "skipped", **https)
        task += service(name, port, check, address="127.0.0.1")
    alloc = Terminal(cluster).start("tls", jobs.shell("tls", task=task))

    def settled():
        results = cluster.api.get(f"/v1/client/allocation/{alloc}/checks").values()
        found = {it["Check"]: it["Output"] for it in results}
        passed = {name for name, output in found.items() if output == "nomad: http ok"}
        return passed == {"known", "skipped"} and "certificate" in found["unknown"]

    eventually(settled, "only the unknown certificate fails", 15)
