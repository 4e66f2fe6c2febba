"""HTTP as real clients and proxies send it, and as broken ones do."""

import json
import random
import socket

import pytest
from support.web import PING, PING_BODY, is_pong, listen, messages, refusal

pytestmark = pytest.mark.usefixtures("capped")

CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}
MESSAGE_MAX = 16 * 1024 * 1024


@pytest.fixture
def web(machine):
    return listen(machine)


def chunks(body, size, trailer=b""):
    parts = [body[start : start + size] for start in range(0, len(body), size)]
    framed = b"".join(b"%X;note=1\r\n%s\r\n" % (len(part), part) for part in parts)
    return framed + b"0\r\n" + trailer + b"\r\n"


def test_routes(web):
    for target in "/mcp", "/", "/mcp/", "/mcp?a=b", web.url:
        assert is_pong(web.ask(line=f"POST {target} HTTP/1.1"))
    for target in "/mcp/more", "/sse", "/.well-known/oauth-protected-resource":
        assert web.ask({"Authorization": None}, b"", f"GET {target} HTTP/1.1").status == 404
    for method in "GET", "PUT", "OPTIONS":
        response = web.ask({}, b"", f"{method} /mcp HTTP/1.1")
        assert (response.status, response.getheader("Allow")) == (405, "POST, DELETE")
    assert web.ask(line="POST /health HTTP/1.1").status == 405


def test_health_needs_no_token_and_tells_nothing(web):
    wire = web.connect()
    for method, body in ("HEAD", b""), ("GET", b'{"status":"ok"}'):
        wire.send(f"{method} /health HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        response = wire.response(method)
        assert (response.status, response.body, response.getheader("Server")) == (200, body, None)


def test_what_clients_send_is_served_on_one_connection(web):
    upgrade = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAMAAABk",
    }
    requests = [
        web.request(CHUNKED, chunks(PING_BODY, 7)),
        web.request(CHUNKED, chunks(PING_BODY, 99, b"Mcp-Name: other\r\n")),
        web.request(upgrade),
        web.request({**upgrade, **CHUNKED}, chunks(PING_BODY, 50)),
        web.request({"Cookie": "c" * 16384}),
        web.request({f"X-{number}": "v" * 100 for number in range(400)}),
        web.request({"Accept": None, "Content-Type": None, "X-Empty": ""}),
        web.request({"Accept": "*/*", "Content-Type": "application/json; charset=utf-8"}),
        web.request({"Mcp-Name": None, "mcp-name": "\t ping  "}),
        web.request(body=b"\xef\xbb\xbf" + json.dumps(PING, indent=1).encode() + b"\r\n"),
        web.request() + b"\r\n",
        web.request({"Connection": "keep-alive"}, line="POST /mcp HTTP/1.0"),
        web.request({"Connection": "close"}),
    ]
    wire = web.connect()
    for request in requests:
        assert is_pong(wire.send(request).response()), request[:600]
    assert wire.is_closed()


def test_continue_is_sent_before_the_body_is_needed(web):
    wire = web.connect()
    wire.send(web.request({"Expect": "100-Continue", "Content-Length": len(PING_BODY)}, b""))
    assert wire.read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert is_pong(wire.send(PING_BODY).response())


def test_pipelined_requests_are_answered_in_order_however_they_are_cut(web):
    chance = random.Random(4)
    data = b""
    for number in range(200):
        body = json.dumps({**PING, "id": number}).encode()
        framed = web.request(CHUNKED, chunks(body, chance.randint(1, 200)))
        data += chance.choice([framed, web.request(body=body)])
    wire = web.connect()
    while data:
        size = chance.choice([1, 2, 30, 700, 5000])
        wire.send(data[:size])
        data = data[size:]
    assert [json.loads(wire.response().body)["id"] for _ in range(200)] == list(range(200))


def test_a_client_that_only_finishes_sending_is_answered(web):
    client = web.client("2025-11-25")
    ping = client.encode({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    wire = web.connect().send(ping)
    wire.socket.shutdown(socket.SHUT_WR)
    assert json.loads(wire.response().body)["result"] == {}
    assert wire.is_closed()


def test_ipv6(machine):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    web = listen(machine, "--host", "::1", allowed_ips=["::1/128"])
    assert f"listening on http://[::1]:{web.port}/mcp" in web.server.log
    assert is_pong(web.ask())


def test_a_client_that_accepts_only_events_gets_them(web):
    response = web.connect().send(web.request({"Accept": "text/event-stream"})).begin()
    assert response.getheader("Content-Type") == "text/event-stream"
    assert [message["id"] for message in messages(response)] == [1]


def test_a_faulty_request_is_refused_with_its_cause_and_nothing_behind_it_is_served(web):
    faults = [
        (b"\x16\x03\x01\x02\x00\x01", 400, "scheme"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "HTTP/1.1"),
        (web.request(line="POST /mcp HTTP/2.0"), 505, "HTTP/1.1"),
        (web.request({"Content-Length": "-1"}), 400, "not valid"),
        (web.request({"content-length": 1}), 400, "not valid"),
        (web.request({"Transfer-Encoding": "chunked"}), 400, "not valid"),
        (web.request({"Content-Length ": 1}), 400, "not valid"),
        (web.request({"X-Nul": "a\0b"}), 400, "not valid"),
        (web.request(CHUNKED, b"zz\r\n"), 400, "not valid"),
        (web.request({"host": "evil.test"}), 400, "repeated"),
        (web.request({"mcp-name": "run_process"}), 400, "repeated"),
        (web.request({**CHUNKED, "Transfer-Encoding": "gzip, chunked"}), 501, "Transfer-Encoding"),
        (web.request({"Content-Encoding": "gzip"}), 415, "compressed"),
        (web.request({"Expect": "more"}), 417, "100-continue"),
        (web.request({"Accept": "text/html"}), 406, "Accept"),
        (web.request({"Cookie": "c" * 70000}), 431, "64 KiB"),
        (web.request({"Content-Length": MESSAGE_MAX + 1}, b""), 413, "16 MiB"),
    ]
    for request, status, cause in faults:
        wire = web.connect().send(request + web.request())
        found = refusal(wire.response())
        assert found[0] == status and cause in found[1], (request[:600], found)
        assert wire.is_closed()
    assert is_pong(web.ask())


def test_a_request_that_is_cut_short_is_refused(web):
    wire = web.connect().send(web.request()[:-1])
    wire.socket.shutdown(socket.SHUT_WR)
    assert refusal(wire.response())[0] == 400


def test_a_post_with_no_body_is_a_parse_error(web):
    response = web.ask({"Content-Length": None}, b"")
    assert (response.status, json.loads(response.body)["error"]["code"]) == (400, -32700)


def test_the_longest_message_is_served_and_one_byte_more_is_refused(web):
    body = PING_BODY.ljust(MESSAGE_MAX)
    assert is_pong(web.ask(body=body))
    assert web.ask(body=body + b" ").status == 413
    assert web.ask(CHUNKED, chunks(body + b" ", 60000)).status == 413


def test_damaged_requests_never_harm_the_server(web):
    chance = random.Random(9)
    for _ in range(300):
        data = bytearray(
            chance.choice([web.request(), web.request(CHUNKED, chunks(PING_BODY, 40))])
        )
        for _ in range(chance.randint(1, 4)):
            start = chance.randrange(len(data))
            data[start : start + chance.randint(0, 9)] = chance.choice(
                [b"", b"\r\n", b"\n", b":", b" ", b"\0", b"f" * 17, chance.randbytes(3)]
            )
        wire = web.connect().send(data)
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.read().startswith(b"HTTP/1.1 "), data
        wire.hang_up()
    assert is_pong(web.ask())
