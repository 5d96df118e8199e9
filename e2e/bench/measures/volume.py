"""A database that follows its disk to another machine, at a provider that is slow to detach."""

import time

from csi_storage import Storage, csi_volume, on, submit
from rig import Figures, await_drained, fresh_cluster, require

DETACH = "ControllerUnpublishVolume"
DETACH_S = 7
# The task has no `date`, so the times are those at which its two files were written.
STAMPER = """
trap 'echo > /data/stopped-$NODE; exit 0' INT TERM
echo > /data/started-$NODE
echo "start $NODE" >> /data/diary
sleep 3600 & wait
"""


def measure() -> Figures:
    with fresh_cluster() as cluster:
        storage = Storage(cluster, clients=2)
        storage.register("db")
        submit(cluster, "db", csi_volume("db") + on("c2", "affinity"), STAMPER)
        cluster.await_healthy("db", 1)
        storage.await_diary("db", "start c2")

        source = cluster.clients[1]
        with storage.hanging(DETACH):
            # Nomad would otherwise stop the node plugin before the disk is unmounted.
            cluster.drain(source, ignore_system=True)
            storage.await_call(DETACH, "hanging")
            began = storage.calls(DETACH, "hanging")[0]["time"]
            time.sleep(max(0, began + DETACH_S - time.time()))
        storage.await_diary("db", "start c2", "start c1")
        await_drained(cluster.api, source.node_id)

        require(storage.attached("db") == ["c1"], "the disk is attached to the new node alone")
        folder = storage.backend.folder("disk-db")
        handover = (folder / "started-c1").stat().st_mtime - (folder / "stopped-c2").stat().st_mtime
        require(handover >= DETACH_S, "the new task waited for the detach")
        return {"handover_s": handover, "refused_calls": len(storage.violations())}
