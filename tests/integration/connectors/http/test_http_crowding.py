"""Slow, idle and surplus connections are refused, and starve nobody."""

import json
import select

import pytest
from support.machine import SONBAL
from support.mcp import LEGACY, MODERN
from support.processes import wait_until
from support.stall import Stall
from support.web import PING_BODY, is_pong, listen, refusal

pytestmark = pytest.mark.usefixtures("capped")


def is_readable(wire, seconds=0):
    return bool(select.select([wire.socket], [], [], seconds)[0])


def test_silence_inside_a_request_gets_408(machine):
    web = listen(machine, read_timeout_ms=200)
    wires = [web.connect().send(part) for part in (b"", web.request()[:30], web.request()[:-1])]
    for wire in wires:
        status, message = refusal(wire.response())
        assert status == 408 and "read_timeout_ms" in message
        assert wire.is_closed()


@pytest.mark.parametrize("part", ["head", "body"])
def test_dripping_bytes_earns_no_time(machine, part):
    web = listen(machine, read_timeout_ms=200)
    start = {
        "head": b"POST /mcp HTTP/1.1\r\nX: ",
        "body": web.request({"Content-Length": 9999}, b""),
    }
    wire = web.connect().send(start[part])
    wait_until(lambda: is_readable(wire.send(b"a"), 0.02), "the refusal")
    assert wire.response().status == 408


def test_an_idle_connection_is_closed(machine):
    web = listen(machine, idle_timeout_ms=200)
    wire = web.connect().send(web.request({"Accept": "application/json"}) + b"\r\n")
    assert is_pong(wire.response())
    assert wire.is_closed()


def test_a_client_that_does_not_read_is_dropped_and_delays_nobody(machine):
    web = listen(machine, idle_timeout_ms=500)
    listing = json.loads(PING_BODY) | {"method": "tools/list"}
    request = web.request({"Mcp-Method": "tools/list"}, json.dumps(listing).encode())
    wire = web.connect()
    with pytest.raises(ConnectionError):
        while True:
            wire.send(request * 2000)
            assert is_pong(web.ask({"Accept": "application/json"}))


def test_strangers_displace_only_each_other(machine):
    web = listen(machine, max_connections=16, read_timeout_ms=100000)
    known = web.connect()
    assert is_pong(known.send(web.request()).response())
    strangers = [web.connect().send(b"POST /mcp HTTP/1.1\r\n") for _ in range(300)]
    assert is_pong(web.ask())
    assert is_pong(known.send(web.request()).response())
    for wire in strangers[:-15]:
        response = wire.response()
        assert (response.status, response.getheader("Retry-After")) == (503, "1")


def test_addresses_that_are_not_allowed_displace_nobody(machine):
    web = listen(machine, max_connections=16, allowed_ips=["127.0.0.1"], read_timeout_ms=100000)
    waiting = web.connect()
    outsiders = [web.connect("127.0.0.2") for _ in range(200)]
    assert outsiders[-1].send(web.request()).response().status == 403
    assert outsiders[0].is_closed()
    assert is_pong(waiting.send(web.request()).response())


def test_idle_connections_make_room_oldest_first(machine):
    web = listen(machine, max_connections=16)
    wires = []
    for _ in range(20):
        wires.append(web.connect())
        assert is_pong(wires[-1].send(web.request()).response())
    assert all(wire.is_closed() for wire in wires[:4])
    assert all(is_pong(wire.send(web.request()).response()) for wire in wires[4:])


def begin_upload(web, length):
    """Returns once the server has taken the request on."""
    wire = web.connect().send(
        web.request({"Expect": "100-continue", "Content-Length": length}, b"")
    )
    assert wire.read(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return wire


def test_requests_under_way_keep_their_places_and_one_more_gets_503(machine):
    web = listen(machine, max_connections=16, read_timeout_ms=100000)
    uploads = [begin_upload(web, len(PING_BODY)) for _ in range(12)]
    status, message = refusal(web.ask({"Mcp-Name": "read_file"}, PING_BODY.replace(b'"ping"', b'"read_file"')))
    assert status == 503 and "max_connections" in message
    assert web.ask({}, b"", "GET /health HTTP/1.1").status == 200
    assert all(is_pong(wire.send(PING_BODY).response()) for wire in uploads)
    assert is_pong(web.ask())


@pytest.mark.parametrize("revision", [LEGACY[-1], MODERN])
def test_a_client_can_connect_ping_and_cancel_while_polls_hold_every_place(machine, revision):
    web = listen(machine, max_connections=16)
    greedy = web.client(root=machine.root)
    job = greedy.start("sleep", "100")
    for _ in range(13):
        greedy.begin_call("poll_process", job_id=job["job_id"], wait_ms=50000, wait_for="exit")
    (refused,) = wait_until(lambda: list(filter(is_readable, greedy.wires)), "a refusal")
    assert refused.response().status == 503
    other = web.client(revision)
    assert other.slots_used() == 1
    assert not other.cancel(job).is_error
    assert [wire.response().status for wire in greedy.wires if wire is not refused] == [200] * 12


def test_the_places_for_brief_messages_are_bounded_too(machine):
    web = listen(machine, max_connections=16, read_timeout_ms=100000)
    uploads = [begin_upload(web, len(PING_BODY)) for _ in range(12)]
    assert web.ask({}, PING_BODY.ljust(4097)).status == 503
    unfinished = [web.connect().send(web.request()[:-1]) for _ in range(3)]
    (refused,) = wait_until(lambda: list(filter(is_readable, unfinished)), "a refusal")
    assert refused.response().status == 503
    assert all(is_pong(wire.send(PING_BODY[-1:]).response()) for wire in unfinished if wire is not refused)
    assert all(is_pong(wire.send(PING_BODY).response()) for wire in uploads)


def test_500_requests_can_be_under_way_by_default(machine):
    web = listen(machine)
    uploads = [begin_upload(web, len(PING_BODY)) for _ in range(500)]
    assert is_pong(uploads[-1].send(PING_BODY).response())


def test_unfinished_bodies_share_a_bound_that_spares_small_requests(machine):
    machine.cap_mib = 384  # The cap is on address space, of which a growing body takes twice its size.
    web = listen(machine, read_timeout_ms=100000)
    body = PING_BODY.ljust(16 * 1024 * 1024)
    uploads = [begin_upload(web, len(body)).send(body[:-1]) for _ in range(9)]
    (refused,) = wait_until(lambda: list(filter(is_readable, uploads)), "a refusal")
    assert refused.response().status == 503
    assert is_pong(web.ask())
    uploads.remove(refused)
    # These are more than the host takes at once, so some must wait their turn.
    for wire in uploads:
        wire.send(b" ")
    assert all(is_pong(wire.response()) for wire in uploads)


def test_a_request_that_a_full_host_does_not_take_in_time_gets_503(machine):
    stall = Stall(machine, "serving")
    web = listen(machine, *stall.arguments, read_timeout_ms=1000)
    # The long header spares the host the cost of parsing.
    request = web.request({"Accept": "application/json", "Mcp-Name": "n" * 2000}, b"x" * 2**24)
    with stall.at("serving"):
        wires = [web.connect().send(request) for _ in range(5)]
        (refused,) = wait_until(lambda: list(filter(is_readable, wires)), "a refusal")
        status, message = refusal(refused.response())
        assert status == 503 and "too many unanswered" in message
    assert [wire.response().status for wire in wires if wire is not refused] == [400] * 4
    assert is_pong(web.ask())


def test_a_shortage_of_descriptors_passes(machine):
    web = listen(machine, serve_options={"launcher": ["prlimit", "--nofile=128", SONBAL]})
    crowd = [web.connect() for _ in range(200)]
    late = web.connect().send(web.request())
    for wire in crowd:
        wire.hang_up()
    assert is_pong(late.response())
