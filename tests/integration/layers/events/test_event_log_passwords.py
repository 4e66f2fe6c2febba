"""Passwords in a command line stay out of the event log, and the rest of the line stays in."""

import shlex

from support.events import events

# What the log keeps of each line is the line with SECRET masked, or less.
LINES = [
    "curl -u bob:SECRET https://host/",
    "curl -sSubob:SECRET https://host/",
    "curl --user=bob:SECRET --proxy-user 'bob:two SECRET' https://host/",
    "curl -u SECRET: -b session=SECRET --cert file.pem:SECRET https://host/",
    "anything -u bob:SECRET",
    "mysql -pSECRET db",
    "sudo /usr/bin/mysqldump -uapp '-pa b;SECRET' db",
    "mysql -p --password SECRET",
    "docker login -u bob -p SECRET registry",
    "sshpass -p SECRET ssh host",
    "redis-cli -a SECRET",
    "redis-cli AUTH SECRET",
    "unzip -qP SECRET a.zip",
    "ldapsearch -xw SECRET",
    "smbclient -U bob%SECRET //host/share",
    "openssl enc -k SECRET -passin pass:SECRET",
    "keytool -storepass SECRET",
    "htpasswd -b file bob SECRET",
    "gh secret set NAME --body SECRET",
    "aws configure set aws_secret_access_key SECRET",
    "npm config set //host/:_authToken SECRET",
    "tool --password -SECRET --pass=SECRET --pwd SECRET --auth bob:SECRET",
    "env DB_PASS=SECRET make",
    "env 'DB_PASS=a b;c&SECRET' make",
    "env MYSQL_PWD=SECRET PGPASSWORD=SECRET DB_PW=SECRET secret_key_base=SECRET make",
    "env DBPW=SECRET rootpw=SECRET ENCRYPTIONKEY=SECRET make",
    "java -Ddb.password=SECRET -DclientSecretValue=SECRET",
    "get 'https://host/?key=SECRET'",
    "get 'https://host/?a=1&sig=SECRET&X-Amz-Signature=SECRET&user[password]=SECRET'",
    "psql postgres://bob:fake/SECRET@db/x",
    "psql postgres://bob:123/SECRET@db/x",
    "psql 'postgres://bob:a #?SECRET@db/x'",
    "psql 'host=db password=SECRET'",
    "get https://bob:fake@SECRET@host",
    "get redis://:SECRET@host",
    "migrate 'bob:SECRET@tcp(db)/x'",
    "connect 'Server=db;Uid=bob;Pwd=SECRET;'",
    "get -H 'X-Auth-Key: SECRET' -H 'Cookie: a=\"b\"; c=SECRET'",
    """post '{"pass" : "a\\" SECRET"}'""",
    """psql -c "alter user bob password 'a SECRET'" """,
    """sql "create user bob identified by 'SECRET'" """,
]
SCRIPTS = [
    "DB_PASS=a\\ SECRET make",
    "DB_PASS='a'\"b SECRET\" make",
    'cd x && mysql -p"a SECRET" db',
    "ssh host 'mysql -pSECRET db'",
    'post "{\\"password\\": \\"SECRET\\"}"',
    "echo SECRET | docker login --password-stdin",
    "sudo -S make <<< SECRET",
]
PLAIN = [
    "",
    "mkdir -p a/b",
    "ssh -p 22 git@host:path",
    "docker run -u 1000:1000 -p 80:80 image:tag@sha256:abc",
    "git push -u origin main --author=bob",
    "sort -u --key=2 file",
    "tool --token-file path --password-stdin monkey=3",
    "npm install a@npm:b@1 --registry http://localhost:4873/@scope/name",
    "mysql -hprod -uapp db",
    "curl -sS -ooutput https://host:8443/path?page=2",
]


def logged(machine, commands):
    server = machine.ready()
    for words in commands:
        assert server.run("true", *words)["exit_code"] == 0
    server.close()
    recorded = [event["argv"][1:] for event in events(machine, "execution")]
    assert len(recorded) == len(commands)
    return recorded


def test_a_password_is_masked_in_arguments_and_in_a_shells_line(machine):
    commands = [shlex.split(line) for line in LINES] + [["-c", line] for line in LINES + SCRIPTS]
    recorded = logged(machine, commands)
    assert [words for words in recorded if "SECRET" in str(words) or "[masked]" not in str(words)] == []
    assert [words[0] for words in recorded] == [words[0] for words in commands]


def test_only_the_password_is_masked(machine):
    kept = {
        "curl -u bob:pw https://host/": "curl -u [masked] https://host/",
        "mysql -ppw db": "mysql -p[masked] db",
        "DB_PASS=pw make test": "DB_PASS=[masked] make test",
        "get https://host/?key=pw&page=2": "get https://host/?key=[masked]&page=2",
        "psql postgres://bob:fake/pw@db/x": "psql postgres://[masked]@db/x",
        "get https://bob:fake@pw@host": "get https://[masked]@host",
        **{line: line for line in PLAIN},
    }
    recorded = logged(machine, [words for line in kept for words in (line.split(), ["-c", line])])
    assert recorded == [words for line in kept.values() for words in (line.split(), ["-c", line])]
