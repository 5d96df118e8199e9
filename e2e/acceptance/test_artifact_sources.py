"""Artifacts over TLS, through a proxy and from a git server, all on loopback. Decamp only."""

import os
import select
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import pytest

import jobs
from terminal import NO_RETRY, Terminal, block

pytestmark = pytest.mark.skipif(os.environ.get("AGENT", "nomad") == "nomad", reason="Decamp only")

SET_UP = """
key="openssl req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
$key -subj /CN=authority -keyout ca.key -out ca.pem
names=subjectAltName=IP:127.0.0.1,DNS:files.invalid
leaf="$key -subj /CN=files -addext $names -addext basicConstraints=CA:false"
$leaf -CA ca.pem -CAkey ca.key -keyout known.key -out known.pem
$leaf -keyout unknown.key -out unknown.pem
echo hello > app
mkdir d; cp app d; tar czf app.tgz d
head -c 3000 /dev/zero > big
cat > ssh <<'END'
#!/bin/sh
# Stands in for ssh: it wants the job's key, and serves the repository beside it.
until [ "$1" = -i ]; do shift; done
[ "$(cat "$2") $(stat -c %a "$2")" = "key 600" ] && exec git upload-pack "$(dirname "$0")/repo"
END
chmod +x ssh
git init -q repo; cd repo; git config user.name t; git config user.email t@example.com
for n in 1 2 3; do echo $n > v; git add v; git commit -qm $n; git tag v$n; done
"""


class Handler(SimpleHTTPRequestHandler):
    """Serves files and git's own protocol. As a proxy, it leads every name back to loopback."""

    def do_GET(self) -> None:
        self.path = self.path.removeprefix("http://files.invalid")
        if self.path.startswith("/repo/"):
            self.git("advertisement", b"001e# service=git-upload-pack\n0000", "--advertise-refs")
        else:
            super().do_GET()

    def do_POST(self) -> None:
        self.git("result", b"")

    def git(self, kind: str, preamble: bytes, *flags: str) -> None:
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        command = ["git", "upload-pack", "--stateless-rpc", *flags, f"{self.directory}/repo"]
        done = subprocess.run(command, input=asked, capture_output=True, check=False)
        self.send_response(200)
        self.send_header("Content-Type", f"application/x-git-upload-pack-{kind}")
        self.end_headers()
        self.wfile.write(preamble + done.stdout)

    def do_CONNECT(self) -> None:
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@contextmanager
def serve(directory: Path, certificate: str) -> Iterator[int]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*(directory / f"{certificate}.{end}" for end in ("pem", "key")))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


def test_artifacts_come_over_tls_through_a_proxy_and_from_git(cluster, tmp_path):
    www = tmp_path / "www"
    www.mkdir()
    subprocess.run(["sh", "-ec", SET_UP], cwd=www, check=True, capture_output=True)
    with ExitStack() as stack:
        servers = (serve(www, certificate) for certificate in ("", "known", "unknown"))
        plain, known, unknown = map(stack.enter_context, servers)
        cluster.start_servers()
        proxy, direct = f"http://127.0.0.1:{plain}", "127.0.0.1"
        env = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": direct}
        env |= {name.lower(): value for name, value in env.items()}
        env["PATH"] = f"{www}:{os.environ['PATH']}"
        with patch.dict(os.environ, env, SSL_CERT_FILE=str(www / "ca.pem")):
            cluster.start_clients(client=block("artifact", http_max_size="2KB"))
        nomad = stack.enter_context(Terminal(cluster))

        def run(name: str, script: str, source: str, **settings: object) -> None:
            artifact = block("artifact", source=source, **settings)
            nomad.run(jobs.shell(name, script, 1, "batch", "", NO_RETRY, artifact))

        show, history = "cat local/app", "cat local/v; git -C local rev-list --count HEAD"
        run("known", show, f"https://127.0.0.1:{known}/app")
        run("insecure", show, f"https://127.0.0.1:{unknown}/app", insecure=True)
        run("tunnelled", show, f"https://files.invalid:{known}/app")
        run("proxied", show, "http://files.invalid/app")
        run("secret", "cat secrets/d/app", f"{proxy}/app.tgz", destination="secrets/")
        run("shallow", f"echo $({history})", f"git::{proxy}/repo?ref=v2&depth=1")
        run("keyed", "cat local/v", "git@files.invalid:repo?sshkey=a2V5")
        run("unknown", show, f"https://127.0.0.1:{unknown}/app")
        run("big", show, f"{proxy}/big")

        for name in ("known", "insecure", "tunnelled", "proxied", "secret"):
            assert nomad.output(name) == "hello\n"
        assert (nomad.output("shallow"), nomad.output("keyed")) == ("2 1\n", "3\n")
        for name, cause in (("unknown", "certificate"), ("big", "http_max_size")):
            assert cause in nomad(f"alloc status {nomad.allocs(name, 'failed')[0]['ID']}")
