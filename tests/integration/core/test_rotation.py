"""rotate_workspace_token, and the fence that its tokens make."""

import time

import pytest

from support.processes import gate, wait_for_file

pytestmark = pytest.mark.usefixtures("capped")


def prepare(server, root):
    return server.call("rotate_workspace_token", root=str(root))


def commit(server, root, prepared):
    arguments = {"root": str(root), "operation_id": prepared["operation_id"]}
    return server.call("rotate_workspace_token", **arguments)


def folder(machine, name):
    path = machine.folder / name
    path.mkdir()
    return path


def test_preparing_spells_out_the_next_call_and_changes_nothing(machine, server):
    prepared = prepare(server, machine.root)
    assert (prepared["status"], prepared.is_error) == ("prepared", False)
    assert "workspace_token" not in prepared
    for word in "rotate_workspace_token", prepared["operation_id"], str(machine.root):
        assert word in prepared.text
    assert server.run("true")["status"] == "exited"


def test_a_repeated_commit_gives_the_same_token_until_someone_rotates(machine):
    server = machine.serve()
    prepared, rival = prepare(server, machine.root), prepare(server, machine.root)
    rotated = commit(server, machine.root, prepared)
    assert (rotated["status"], rotated["jobs"]) == ("rotated", [])
    assert rotated["workspace_token"] in rotated.text
    assert commit(server, machine.root, prepared) == rotated
    commit(server, machine.root, rival).assert_error("stale_operation")
    assert server.rotate(machine.root)["workspace_token"] != rotated["workspace_token"]
    commit(server, machine.root, prepared).assert_error("stale_operation")


def test_a_commit_in_the_cooldown_changes_nothing_and_can_be_repeated(machine, server):
    while (early := commit(server, machine.root, late := prepare(server, machine.root))).get(
        "workspace_token"
    ):
        server.token = early["workspace_token"]
    assert early["status"] == "cooldown" and 0 < early["retry_after_ms"] <= 1000
    assert server.run("true")["status"] == "exited"
    time.sleep(early["retry_after_ms"] / 1000)
    assert commit(server, machine.root, late)["status"] == "rotated"


def test_a_stale_token_starts_nothing_and_admitted_work_goes_on(machine, server):
    script = f"touch started-$0; {gate('go')}; echo $0"
    argv = ["sh", "-c", script, "job"]
    job, run = server.start(*argv), server.begin_run("sh", "-c", script, "run")
    server.finish(server.start("true"))
    wait_for_file(machine.root / "started-run")
    old = server.token
    server.rotate(folder(machine, "other"))
    server.start("sleep", "100")

    rotated = server.rotate(machine.root)
    assert rotated["jobs"] == [{"job_id": job["job_id"], "argv": argv}]
    assert job["job_id"] in rotated.text
    server.token = old
    for refused in server.run("touch", "ran"), server.start("touch", "ran"), server.read("go"):
        refused.assert_error("stale_workspace_token", "rotated", "rotate_workspace_token")
    (machine.root / "go").touch()
    assert (server.finish(job).out, server.result(run).out) == ("job\n", "run\n")
    assert not (machine.root / "ran").exists()


def test_the_fence_follows_the_real_folder_however_it_is_spelled(machine, server):
    old = server.token
    (machine.folder / "alias").symlink_to(machine.root)
    server.rotate(f"{machine.folder}/./alias/")
    assert server.run("pwd").out == f"{machine.root}\n"
    server.run("true", workspace_token=old).assert_error("stale_workspace_token")


def test_a_parent_a_child_and_another_server_have_fences_of_their_own(machine, server):
    token = server.token
    server.rotate(machine.folder)
    server.rotate(folder(machine, "project/inner"))
    other = machine.ready()
    assert server.run("pwd", workspace_token=token).out == f"{machine.root}\n"
    other.run("true", workspace_token=token).assert_error("stale_workspace_token")


def test_a_token_that_is_nearly_right_is_refused(server):
    last = "0" if server.token[-1] != "0" else "1"
    for token in server.token[:-1], server.token[:-1] + last, server.token + "0", "token":
        server.run("true", workspace_token=token).assert_error("stale_workspace_token")


def test_an_operation_is_good_only_for_its_root_and_its_server(machine):
    server, other = machine.serve(), machine.serve()
    prepared = prepare(server, machine.root)
    operation = prepared["operation_id"]
    guessed = {"operation_id": operation[:-1] + ("0" if operation[-1] != "0" else "1")}
    commit(server, machine.home, prepared).assert_error("stale_operation")
    commit(other, machine.root, prepared).assert_error("stale_operation")
    for invented in guessed, {"operation_id": "nonsense"}:
        commit(server, machine.root, invented).assert_error("stale_operation")
    assert commit(server, machine.root, prepared)["status"] == "rotated"


@pytest.mark.parametrize("replaced", [True, False], ids=["replaced", "moved"])
def test_a_token_does_not_follow_its_path_to_another_folder(machine, server, replaced):
    machine.root.rename(machine.folder / "old")
    if replaced:
        machine.root.mkdir()
    for refused in server.run("true"), server.start("true"), server.read("file"):
        refused.assert_error("stale_workspace_token")
    if replaced:
        server.rotate(machine.root)
        assert server.run("true")["status"] == "exited"


def test_a_root_is_an_absolute_path_to_a_folder(machine):
    (machine.root / "file").touch()
    server = machine.serve()
    for root in machine.root / "missing", machine.root / "file", "../project":
        prepare(server, root).assert_error("invalid_root", root)


def test_a_folder_that_the_user_cannot_enter_is_no_root(unprivileged):
    closed = folder(unprivileged, "closed")
    closed.chmod(0)
    prepare(unprivileged.serve(), closed).assert_error("invalid_root", "ermission")
    closed.chmod(0o700)


def test_at_256_roots_an_idle_one_makes_room_and_a_busy_one_stays(machine, server):
    busy = server.token
    server.start("sleep", "100")
    tokens = [server.rotate(folder(machine, str(n)))["workspace_token"] for n in range(256)]
    server.run("true", workspace_token=tokens[0]).assert_error("stale_workspace_token")
    for token in busy, tokens[1], tokens[-1]:
        assert server.run("true", workspace_token=token)["status"] == "exited"


def test_with_256_busy_roots_there_is_no_room(machine):
    machine.configure("sonbal", max_work_slots=256)
    server = machine.serve()
    for number in range(256):
        server.rotate(folder(machine, str(number)))
        job = server.start("sleep", "100")
        assert job["status"] == "running"
    refused = prepare(server, machine.root)
    if refused["status"] == "prepared":
        refused = commit(server, machine.root, refused)
    refused.assert_error("capacity_exceeded")
    server.cancel(job)
    server.finish(job)
    server.rotate(machine.root)


def test_the_list_of_jobs_masks_a_password(machine):
    first = machine.ready()
    first.start("sh", "-c", "sleep 100", "--password", "CANARY")
    rotated = first.rotate(machine.root)
    assert rotated["jobs"][0]["argv"][3:] == ["--password", "[masked]"] and "CANARY" not in rotated.text


def test_a_long_command_is_cut_in_the_list_of_jobs(machine):
    first = machine.ready()
    start = ["sh", "-c", "sleep 100"]  # 16 bytes, with one for the end of each word.
    tails = [["x" * 2032], ["x" * 2033], ["x" + "é" * 50_000], [""] * 4000]
    for tail in tails:
        first.start(*start, *tail)
    rotated = first.rotate(machine.root)
    assert [(job["argv"], job.get("truncated")) for job in rotated["jobs"]] == [
        ([*start, "x" * 2032], None),
        ([*start, "x" * 2032], True),
        ([*start, "x" + "é" * 1015], True),
        ([*start, *[""] * 2032], True),
    ]
    assert rotated.text.count("(cut short)") == 3
