"""A job cannot keep the launcher from hiding a secret by giving it other work."""

from support.processes import wait_for_file
from support.sandbox import put, sandboxed

HOLDS_MANY_OPEN = """
import os, time
names = [f"{n}.pem" for n in range(300)]
first = [os.open(name, os.O_WRONLY | os.O_CREAT) for name in names]
held = [os.open(name, os.O_WRONLY) for name in names]
for each in first:
    os.close(each)
os.mkdir("ready")
while not os.path.islink(".env"):
    time.sleep(0.01)
print(sum(map(os.path.exists, names)) > len(names) / 2)
"""


def test_a_new_secret_is_hidden_before_a_jobs_many_open_files_have_been_judged(machine):
    server = sandboxed(machine)
    job = server.start("python3", "-c", HOLDS_MANY_OPEN)
    wait_for_file(machine.root / "ready")
    put(machine.root / ".env")
    assert server.finish(job).out == "True\n"
