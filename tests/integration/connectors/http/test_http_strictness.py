"""The HTTP connector, the tunnel's client and the sandbox's proxy refuse the same bad framing."""

import contextlib
import json
import socket
import time

import pytest

from support import tunnel_faults as faults
from support.origins import REMOTE, allow
from support.sandbox import sandboxed
from support.web import PING_BODY, is_pong, listen

TE = b"Transfer-Encoding: chunked\r\n"


def endings(body):
    """The ends of messages, from the last headers on: those that are good, and those that are not."""
    size = b"%x" % len(body)

    def chunked(head=TE + b"\r\n", line=size + b"\r\n", end=b"\r\n", last=b"0\r\n\r\n"):
        return head + line + body + end + last

    good = {
        "plain": chunked(),
        "an extension": chunked(line=size + b' ;a="b;\\"";c\r\n'),
        "a trailer": chunked(last=b"0\r\nA: b\r\n\r\n"),
        "a tab": chunked(head=b"Transfer-Encoding:\tChunked\t\r\n\r\n"),
    }
    bad = {
        "junk after a chunk": chunked(end=b"XX"),
        "CR and junk after a chunk": chunked(end=b"\rX"),
        "junk and LF after a chunk": chunked(end=b"X\n"),
        "CR and junk after a size": chunked(line=size + b"\rX"),
        "a word after a size": chunked(line=size + b" junk\r\n"),
        "LF in an extension": chunked(line=size + b";a\nb\r\n"),
        "an open quote in an extension": chunked(line=size + b';a="b\r\n'),
        "CR and junk after the trailers": chunked(last=b"0\r\n\rX"),
        "LF after the trailers": chunked(last=b"0\r\n\n"),
        "CR and junk after the head": chunked(head=TE + b"\rX"),
        "CR and junk after an empty header": chunked(head=b"A:\rX" + TE + b"\r\n"),
        "a folded coding": chunked(head=b"Transfer-Encoding:\r\n chunked\r\n\r\n"),
        "a folded length": b"Content-Length:\r\n\t%d\r\n\r\n%s" % (len(body), body),
        "a control byte": chunked(head=b"A: \x01\r\n" + TE + b"\r\n"),
        "junk behind a tab": chunked(head=b"Transfer-Encoding: chunked\t\r\n\r\n", end=b"XX"),
    }
    return good, bad


def send(peer, data, by_byte):
    """A receiver that refuses may hang up early. The pause only makes separate reads likely."""
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(ConnectionError):
        for piece in [data[index : index + 1] for index in range(len(data))] if by_byte else [data]:
            peer.sendall(piece)
            time.sleep(0.0001)


def read_all(peer):
    data = b""
    with contextlib.suppress(ConnectionError):
        while piece := peer.recv(65536):
            data += piece
    return data


@pytest.mark.parametrize("by_byte", [False, True])
def test_the_http_connector(machine, by_byte):
    web = listen(machine)
    good, bad = endings(PING_BODY)
    for name, ending in {**good, **bad}.items():
        wire = web.connect().send(web.request({"Content-Length": None}, b"")[:-2])
        send(wire.socket, ending, by_byte)
        response = wire.response()
        assert is_pong(response) if name in good else response.status == 400, name
        wire.hang_up()


def test_the_tunnels_client(rig):
    """A diagnosis makes one request with no retry, so it shows each verdict at once."""
    good, bad = endings(json.dumps({"id": rig.tunnel.id}).encode())
    kinds = "junk after a chunk", "CR and junk after the head", "LF in an extension", "a folded coding"
    for name in "an extension", *kinds:
        rig.tunnel.inject("record", faults.raw(b"HTTP/1.1 200 OK\r\n" + {**good, **bad}[name]))
        assert ("failed   openai tunnel" in rig.doctor()[1]) == (name in bad), name


# Joins each connection at a Unix socket in the workspace to the proxy, one read at a time.
BRIDGE = """
import os, select, socket
port = int(os.environ["http_proxy"].rpartition(":")[2])
listener = socket.create_server("bridge", family=socket.AF_UNIX)
print("ready", flush=True)
while True:
    with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
        far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while data := (ready := select.select([far, near], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)
        except OSError:
            pass
"""


@pytest.fixture
def proxy(machine):
    """Yields a function that starts a request through the proxy, and the origin's listener."""
    with socket.create_server((REMOTE, 0)) as origin:
        origin.settimeout(20)
        target = f"{REMOTE}:{origin.getsockname()[1]}"
        server = sandboxed(machine, allow(target))
        job = server.start("/usr/bin/python3", "-SI", "-c", BRIDGE)
        assert server.poll(job, wait_ms=50_000).out.startswith("ready")

        def begin():
            client = socket.socket(socket.AF_UNIX)
            client.settimeout(20)
            client.connect(str(machine.root / "bridge"))
            client.sendall(f"POST http://{target}/ HTTP/1.1\r\n".encode())
            return client

        yield begin, origin


def test_the_proxy_with_a_request_in_one_piece(proxy):
    begin, _ = proxy
    for name, ending in endings(b"hello")[1].items():
        with begin() as client:
            client.sendall(ending)
            assert read_all(client).startswith(b"HTTP/1.1 400 "), name


def test_the_proxy_with_a_body_that_comes_late(proxy):
    begin, origin = proxy
    good, bad = endings(b"hello")
    for name, ending in {**good, **bad}.items():
        if not ending.startswith(TE + b"\r\n"):
            continue
        body = ending.removeprefix(TE + b"\r\n")
        with begin() as client:
            client.sendall(TE + b"\r\n")
            with origin.accept()[0] as peer, peer.makefile("rb") as received:
                peer.settimeout(20)
                while received.readline() != b"\r\n":
                    pass
                client.sendall(body)
                if name in good:
                    assert received.read(len(body)) == body, name
                else:
                    assert read_all(client).startswith(b"HTTP/1.1 400 "), name
                    assert read_all(peer) == b"", name


@pytest.mark.parametrize("by_byte", [False, True])
def test_the_proxy_with_a_response(proxy, by_byte):
    begin, origin = proxy
    good, bad = endings(b"hello")
    for name, ending in {**good, **bad}.items():
        with begin() as client:
            client.sendall(b"\r\n")
            with origin.accept()[0] as peer:
                peer.recv(4096)
                send(peer, b"HTTP/1.1 200 OK\r\n" + ending, by_byte)
            head, _, body = read_all(client).partition(b"\r\n\r\n")
        arrived = head.startswith(b"HTTP/1.1 200 OK") and ending.endswith(body) and b"hello" in body
        assert arrived == (name in good), name
        assert by_byte or name in good or head.startswith(b"HTTP/1.1 502 "), name
