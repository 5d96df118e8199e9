"""A process that plays many nodes, and what it has said so far."""

import signal
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import jobs
from cluster import AGENT, Agent, Cluster, eventually

# All of a simulator's nodes come from one address.
NO_CONNECTION_LIMITS = """
limits {
  rpc_max_conns_per_client  = 0
  http_max_conns_per_client = 0
}"""
ONE_ON_THE_WITNESS = """
constraint {
  distinct_hosts = true
}
affinity {
  attribute = "${node.unique.name}"
  value     = "witness-0"
  weight    = 100
}"""


class Simulator:
    def __init__(
        self,
        home: Path,
        servers: list[Agent],
        nodes: int,
        *flags: str,
        name: str = "",
        program: Sequence[str] = (AGENT, "simulate"),
    ) -> None:
        self.log = home / f"{name or 'sim'}.log"
        self.all_connected = f"All {nodes} nodes are connected"
        addresses = ",".join(f"127.0.0.1:{server.rpc}" for server in servers)
        command = [*program, f"-servers={addresses}", f"-nodes={nodes}", *flags]
        command += [f"-name={name}"] if name else []
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def said(self, words: str) -> int:
        """How many times it has printed these words."""
        return self.log.read_text().count(words)

    def await_said(self, words: str, times: int = 1, timeout: float = 60) -> None:
        eventually(lambda: self.said(words) >= times, f"it says {words!r}", timeout, every=0.002)

    def flip_checks(self) -> None:
        """Makes every check fail, or pass again."""
        flips = self.said("Every check")
        self.process.send_signal(signal.SIGUSR1)
        self.await_said("Every check", flips + 1)

    def close(self) -> None:
        self.process.kill()
        self.process.wait(30)


def show_that_checks_fail(cluster: Cluster, failing: Simulator) -> None:
    """They must hold the drain of a healthy node, which must end once they are flipped back.

    It takes a node of another simulator, because a job that fails everywhere holds no drain.
    """
    with closing(Simulator(cluster.home, cluster.servers, 1, name="witness")) as witness:
        witness.await_said(witness.all_connected)
        cluster.submit(jobs.shell("pair", count=2, job=ONE_ON_THE_WITNESS, group=jobs.pace()))
        pair = cluster.await_healthy("pair", 2)
        (node_id,) = (alloc["NodeID"] for alloc in pair if alloc["NodeName"] == "witness-0")
        path = f"/v1/node/{node_id}/drain"
        cluster.api.put(path, {"NodeID": node_id, "DrainSpec": {"Deadline": 0}})

        def is_held() -> bool:
            waiting = cluster.api.get(f"{path}/status")["Allocations"]
            return any(alloc["WaitingOn"] == "sibling_unhealthy" for alloc in waiting)

        eventually(is_held, "the drain waits on the failing sibling", timeout=20)
        failing.flip_checks()
        eventually(lambda: cluster.api.get(f"{path}/status")["Status"] == "complete", "it ends")
