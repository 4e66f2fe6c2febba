"""Talking to the fixture connector planted.so. Run by itself, this is a driver for its check."""

import json
import os
import socket


def ask(path, message, wait=True):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as peer:
        peer.bind("")
        peer.settimeout(20)
        peer.sendto(json.dumps({"jsonrpc": "2.0", "id": 1, **message}).encode(), str(path))
        return peer.recv(65536) if wait else None


def call(path, tool, **arguments):
    reply = ask(path, {"method": "tools/call", "params": {"name": tool, "arguments": arguments}})
    return json.loads(reply)["result"]["structuredContent"]


def run(path, root, *argv):
    operation = call(path, "rotate_workspace_token", root=str(root))["operation_id"]
    token = call(path, "rotate_workspace_token", root=str(root), operation_id=operation)["workspace_token"]
    return call(path, "run_process", workspace_token=token, argv=argv)


if __name__ == "__main__":
    if "BUG" in os.environ:
        ask(os.environ["SONBAL_CONNECTOR_STATUS"], {"method": "ping"})
    else:
        print(run(os.environ["SONBAL_CONNECTOR_STATUS"], os.getcwd(), "touch", "ran"))
