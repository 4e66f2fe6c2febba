import os
import signal

import pytest

pytest.register_assert_rewrite("support")

from support import schemas, share, skips  # noqa: E402
from support.guard_table import GUARDS  # noqa: E402
from support.machine import Machine  # noqa: E402
from support.openai import Rig  # noqa: E402

# nohup and a shell's `&` ignore these, and every process that a test starts would inherit that.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_configure(config):
    config.pluginmanager.register(skips)
    config.pluginmanager.register(share)
    config.addinivalue_line("markers", "hostile: support/guard_table.py names it as the test of a guard")


def pytest_itemcollected(item):
    if any(guard.test == item.originalname for guard in GUARDS):
        item.add_marker("hostile")


def pytest_terminal_summary(terminalreporter):
    if schemas.FOLDER is None:
        terminalreporter.write_line("Not checked against the publishers' schemas; name them in SONBAL_SCHEMAS.")


def open_machine(unprivileged):
    machine = Machine(unprivileged)
    yield machine
    machine.close()


@pytest.fixture
def machine():
    """The user who runs the tests."""
    yield from open_machine(False)


@pytest.fixture
def unprivileged():
    """A user who is not root."""
    yield from open_machine(True)


@pytest.fixture(params=["root", "unprivileged"])
def each_user(request):
    if request.param == "root" and os.geteuid() != 0:
        pytest.skip("needs root")
    yield from open_machine(request.param != "root")


@pytest.fixture
def server(machine):
    """A server on stdio, with a token for machine.root."""
    return machine.ready()


@pytest.fixture
def rig(machine):
    """A loopback tunnel for the openai connector."""
    machine.environment["SSL_CERT_FILE"] = os.devnull  # Loading the system's is most of a start.
    with Rig(machine) as rig:
        yield rig


@pytest.fixture
def capped(machine):
    """Each process of the machine dies if it takes much memory or processor time."""
    machine.cap_mib = 256
