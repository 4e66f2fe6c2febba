"""The package's life on Debian with real systemd, in order. Only guest/run may start this."""

import glob
import json
import os
import pwd
import re
from pathlib import Path

import pytest
from services import CONFIG, GUIDE, KEY, UNIT, WORKSPACE, connect, follow, journal, ping_http, sh, show, wait
from support.processes import read_proc, state, wait_for_file, with_marker
from support.tunnel import Tunnel


def restart(tunnel):
    sh(f"systemctl reset-failed; systemctl restart {UNIT}")
    return connect(tunnel)


def assert_refuses(*words):
    sh(f"systemctl reset-failed; ! systemctl restart {UNIT}")
    wait(lambda: show("SubState") == "failed", "the service to fail for good")
    assert (show("ExecMainStatus"), show("NRestarts")) == ("1", "0")
    for word in words:
        assert word in journal()


def assert_key_is_out_of_reach(client, tunnel):
    pid = show("MainPID")
    places = f"{KEY} /proc/{pid}/environ /proc/{pid}/mem /proc/{pid}/fd/0 /proc/{pid}/fd/3"
    for place in places.split():
        assert "Permission denied" in client.run("cat", place).err
    assert client.sh("ls /proc/$$/fd").out.split() == ["0", "1", "2"]
    assert tunnel.key not in client.sh("env; cat /proc/*/cmdline").out + journal()


@pytest.fixture(scope="module")
def tunnel():
    os.makedirs("/etc/test-tunnel")
    with Tunnel("/etc/test-tunnel") as tunnel:
        yield tunnel


def test_the_guest_has_only_loopback():
    assert os.listdir("/sys/class/net") == ["lo"]
    assert sh("systemctl --version").startswith("systemd 252")


def test_installing_warns_and_starts_nothing():
    assert "can run any command" in sh("apt install /mnt/sonbal_*.deb /mnt/sonbal-dev_*.deb")
    for unit, user in (UNIT, "sonbal"), ("sonbal-http", "sonbal-http"):
        assert (show("UnitFileState", unit), show("ActiveState", unit)) == ("disabled", "inactive")
        assert pwd.getpwnam(user)[-2:] == ("/nonexistent", "/usr/sbin/nologin")
        assert sh(f"systemd-analyze verify --man=no {unit}.service 2>&1") == ""
    assert Path("/usr/include/sonbal/connector.h").exists()


def test_without_a_key_the_service_names_the_cure(tunnel):
    CONFIG.write_text(json.dumps(tunnel.settings))
    assert_refuses("sonbal credential set")


def test_a_provisioned_service_works_in_a_shared_checkout(tunnel):
    sh(f"useradd -m operator1; install -d -o operator1 {WORKSPACE}")
    sh(f"sudo -u operator1 git init -q {WORKSPACE}")
    follow("sudo sonbal credential set", input=tunnel.key + "\n")
    CONFIG.with_name("sonbal.json").write_text(re.search(r"```json(.*?)```", GUIDE, re.DOTALL)[1])
    follow(
        'sudo usermod -aG sonbal "$USER"',
        "sudo chgrp -R sonbal /srv/project",
        "sudo chmod -R g+rwX /srv/project",
        "sudo find /srv/project -type d -exec chmod g+s {} +",
        "sudo systemctl enable --now sonbal-openai",
        env={**os.environ, "USER": "operator1"},
    )
    client = connect(tunnel)
    assert client.sh("id -un; umask; echo $HOME; touch ~/.npmrc").out.split() == [
        "sonbal",
        "0002",
        "/var/lib/sonbal-home",
    ]
    result = client.sh("echo one > notes && git add notes && git commit -qm first")
    assert result["exit_code"] == 0, result.text
    assert client.read("notes")["content"]["data"] == "one\n"
    sh(f"sudo -u operator1 sh -c 'echo two >> {WORKSPACE}/notes'")


def test_the_operator_sees_the_status_the_diagnosis_and_the_event_log():
    assert re.search("Status: .*connected", follow("sudo systemctl status sonbal-openai"))
    [doctor] = re.findall(r"^sudo .*sonbal doctor .*", GUIDE, re.MULTILINE)
    assert "tunnel" in sh(doctor)
    assert "git commit" in follow("sudo sonbal log --state-dir /var/lib/sonbal")


def test_a_command_can_neither_read_the_key_nor_plant_anything(tunnel):
    client = connect(tunnel)
    assert_key_is_out_of_reach(client, tunnel)
    for place in CONFIG, "/etc/sonbal/new.json", "/usr/lib/sonbal/connectors/new.so":
        assert client.run("touch", str(place))["exit_code"] == 1
    planted = json.dumps({**tunnel.settings, "base_url": tunnel.settings["base_url"] + "/planted"})
    script = "mkdir -p ~/.config/sonbal; cat > ~/.config/sonbal/openai.json"
    assert client.sh(script, stdin=planted)["exit_code"] == 0
    assert restart(tunnel).run("true")["exit_code"] == 0
    assert all(call.route for call in tunnel.calls)


def test_after_a_kill_in_mid_job_leftovers_end_before_the_restart(tunnel):
    client = connect(tunnel)
    script = "trap '' TERM; setsid sleep 7001 & echo $PPID > pid; mv pid keeper; exec sleep 7002"
    client.start("sh", "-c", script)
    wait_for_file(WORKSPACE / "keeper")
    wait(lambda: len(with_marker("sleep\0" + "700")) == 2, "the job")
    leftovers = with_marker("sleep\0" + "700")
    server, keeper = show("MainPID"), (WORKSPACE / "keeper").read_text().strip()
    # With the keeper gone too, only systemd can end the job.
    sh(f"kill -STOP {server}; kill -KILL {keeper} {server}")
    wait(lambda: show("MainPID") not in ("0", server), "a new server")
    assert [state(pid) for pid in leftovers] == [None, None]
    assert connect(tunnel).run("true")["exit_code"] == 0


@pytest.mark.parametrize(
    "fault, cure",
    [
        (f"chmod 0640 {KEY}", f"chmod 0600 {KEY}"),
        (f"chown sonbal {KEY}", f"chown root {KEY}"),
        (f"chmod 0755 {KEY.parent}", f"chmod 0700 {KEY.parent}"),
        (f"chown sonbal {CONFIG}", f"chown -h root {CONFIG}"),
        ("chmod o+w /etc/sonbal", "chmod go-w /etc/sonbal"),
    ],
)
def test_wrong_permissions_stop_the_service_with_the_cure(fault, cure):
    sh(fault)
    assert_refuses(cure)
    sh(cure)


def test_bad_configuration_does_not_restart_in_a_loop(tunnel):
    CONFIG.write_text(json.dumps({**tunnel.settings, "poll_limit": 0}))
    assert_refuses(f"{CONFIG}:1", "poll_limit")
    CONFIG.write_text(json.dumps(tunnel.settings))


def test_the_sandbox_and_host_tools_work_under_the_units_hardening(tunnel):
    policy = Path("/etc/sonbal/sandbox.json")
    policy.write_text('{"enabled": true}')
    client = restart(tunnel)
    follow("sudo -u sonbal sonbal tools add uname --global --state-dir /var/lib/sonbal")
    script = "test ! -e /etc/sonbal/openai.json; uname > system; git add system; git commit -m second"
    result = client.run("sh", "-ec", script)
    assert result.get("exit_code") == 0, result.text
    assert (WORKSPACE / "system").read_text() == "Linux\n"
    wait(lambda: "host_call" in sh("sonbal log --state-dir /var/lib/sonbal"), "the call's event")
    follow("sudo sonbal approvals --state-dir /var/lib/sonbal")
    policy.unlink()


def test_a_drop_in_caps_memory_and_opens_a_home_folder(tunnel):
    lines = ["MemoryMax=4G", "MemorySwapMax=0", "TasksMax=1024"]
    lines += ["ProtectHome=tmpfs", "BindPaths=/home/me/project"]
    assert all(line in GUIDE for line in lines)
    drop_in = Path(f"/etc/systemd/system/{UNIT}.service.d/override.conf")
    drop_in.parent.mkdir()
    drop_in.write_text("\n".join(["[Service]", *lines]).replace("4G", "96M"))
    sh("install -d -m 0700 /home/me; install -d -g sonbal -m 2775 /home/me/project")
    sh("systemctl daemon-reload")
    client = restart(tunnel)
    server = show("MainPID")
    result = client.run("python3", "-c", "b'x' * 400_000_000", timeout_ms=110000)
    assert result.get("signal") == "SIGKILL", result.text
    assert client.sh("touch /home/me/project/file && ls /home").out == "me\n"
    assert (show("MainPID"), show("TasksMax")) == (server, "1024")
    drop_in.unlink()
    sh("systemctl daemon-reload")


def test_the_http_service_runs_beside_it_as_another_user():
    follow("sudo systemctl enable --now sonbal-http")
    token = follow("sudo cat /var/lib/sonbal-http/http-token").strip()
    assert ping_http(token)["status"] == "ok"
    assert sh(f"ps -o user:20= -p {show('MainPID', 'sonbal-http')}").strip() == "sonbal-http"
    sh("systemctl disable --now sonbal-http")
    assert show("Result", "sonbal-http") == "success"


def test_upgrading_keeps_configuration_and_restarts_only_what_runs(tunnel):
    server, edited = show("MainPID"), CONFIG.read_text()
    sh(
        """dpkg-deb -R /mnt/sonbal_*.deb /tmp/next
        sed -i 's/^Version: .*/&+next/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone -b /tmp/next /tmp/next.deb"""
    )
    assert "can run any command" not in sh("dpkg -i /tmp/next.deb")
    assert CONFIG.read_text() == edited
    assert show("MainPID") not in ("0", server) and show("UnitFileState") == "enabled"
    assert (show("UnitFileState", "sonbal-http"), show("MainPID", "sonbal-http")) == ("disabled", "0")
    assert connect(tunnel).run("true")["exit_code"] == 0


def test_a_newer_systemd_opens_the_key_itself(tunnel):
    assert show("StandardInput") == "file"
    # The new udev would have the initrd rebuilt, which is slow under emulation and never booted.
    Path("/etc/initramfs-tools/update-initramfs.conf").write_text("update_initramfs=no\n")
    sh("dpkg -i --auto-deconfigure /opt/newer-systemd/*.deb; systemctl daemon-reload")
    client = restart(tunnel)
    assert str(KEY) in show("OpenFile") and show("StandardInput") == "null"
    assert_key_is_out_of_reach(client, tunnel)
    sh(f"chmod 0640 {KEY}")
    assert_refuses(f"chmod 0600 {KEY}")
    sh(f"chmod 0600 {KEY}")
    restart(tunnel)


def test_removing_stops_the_service_and_keeps_the_rest(tunnel):
    server = int(show("MainPID"))
    assert read_proc(server, "comm") == b"sonbal\n"
    follow("sudo apt remove sonbal", input="y\n")
    assert state(server) is None and not Path("/usr/bin/sonbal").exists()
    assert KEY.read_text() == tunnel.key and CONFIG.exists()
    assert sh("id -gn sonbal") == "sonbal\n" and (WORKSPACE / "notes").exists()


def test_purging_keeps_only_what_the_package_did_not_make_and_the_users():
    follow("sudo apt purge sonbal", input="y\n")
    assert sorted(glob.glob("/var/lib/sonbal*")) == ["/var/lib/sonbal-home", "/var/lib/sonbal-http-home"]
    assert os.listdir("/etc/sonbal") == ["sonbal.json"]  # The operator wrote that one.
    assert not glob.glob("/etc/systemd/system/*/sonbal*.service")
    assert sh("id -gn sonbal") == "sonbal\n" and (WORKSPACE / "notes").exists()
