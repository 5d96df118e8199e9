"""A CSI plugin like those for network shares, with no controller and no staging.

Run as `csi_plain_plugin.py BACKEND NODE`. It keeps `csi_plugin.py`'s disks and journal.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

import csi_plugin
from csi_plugin import Backend, Json, Service, bind, capabilities, require, unbind


class Identity(Service):
    GetPluginInfo = csi_plugin.Identity.GetPluginInfo
    Probe = csi_plugin.Identity.Probe

    def GetPluginCapabilities(self, request: Any, disks: Json) -> Json:
        return capabilities()


class Node(Service):
    NodeGetInfo = csi_plugin.Node.NodeGetInfo

    def NodeGetCapabilities(self, request: Any, disks: Json) -> Json:
        return capabilities()

    def NodePublishVolume(self, request: Any, disks: Json) -> None:
        require(not request.staging_target_path, "nothing is staged")
        published, target = self.attachments(request, disks), Path(request.target_path)
        if request.target_path not in published:
            target.mkdir()
            bind(self.backend.folder(request.volume_id), target, request.readonly)
            published[request.target_path] = self.machine

    def NodeUnpublishVolume(self, request: Any, disks: Json) -> None:
        if self.attachments(request, disks).pop(request.target_path, None):
            unbind(Path(request.target_path))


def main(home: str, node: str) -> None:
    backend = Backend(Path(home))
    handlers = [service(backend, node, Path()).handler() for service in (Identity, Node)]
    server = grpc.server(ThreadPoolExecutor(4), handlers)
    server.add_insecure_port(os.environ["CSI_ENDPOINT"])
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
