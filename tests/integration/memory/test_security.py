"""Passwords and TLS, against servers that demand them."""

import logging
import subprocess
from urllib.parse import quote

import pytest

from demo.processes import free_port
from tests.support.records import CALL, KEY, SMALL, state, stored, traces
from tests.support.redis import RedisServer, SentinelGroup, redis_bin

PASSWORD = "s3cret/+=@:#%"
ESCAPED = quote(PASSWORD, safe="")
ACL = "router on >pw ~saar:* +@read +@write +@scripting +time +select -@dangerous"


async def assert_shared(connect, url):
    await connect(url)[0].write(state("small"), {CALL: SMALL})
    await stored(connect(url)[0], "small")


async def test_a_password_comes_from_the_url_or_the_environment(connect, tmp_path, monkeypatch):
    with RedisServer(tmp_path, password=PASSWORD) as server:
        await assert_shared(connect, server.url.replace("//", f"//:{ESCAPED}@") + "/3")
        assert list(server.client.info("keyspace")) == ["db3"]
        monkeypatch.setenv("SAAR_REDIS_PASSWORD", PASSWORD)
        await assert_shared(connect, server.url)


async def test_the_documented_acl_is_enough(connect, tmp_path):
    with RedisServer(tmp_path, f"user {ACL}", password=PASSWORD) as server:
        await assert_shared(connect, server.url.replace("//", "//router:pw@") + "/1")


async def test_every_script_names_a_key_as_elasticache_serverless_demands(connect, tmp_path):
    with RedisServer(tmp_path, "slowlog-log-slower-than 0") as server:
        await assert_shared(connect, server.url)
        commands = [entry["command"] for entry in server.client.slowlog_get(128)]
    scripts = [command for command in commands if command.startswith(b"EVAL")]
    assert any(script.startswith(b"EVAL ") for script in scripts)
    assert all(b" saar:" in script for script in scripts)


async def test_a_cluster_takes_a_login_with_the_documented_acl(connect, redis_cluster):
    for server in redis_cluster.servers:
        server.client.execute_command(f"ACL SETUSER {ACL} +cluster|slots +asking")
    owners = {f"{{{number}}}": SMALL for number in range(30)}
    for _ in "ab":
        memory, ledger = connect(redis_cluster.url.replace("//", "//router:pw@"))
        await memory.write(None, owners)
        await ledger.append(traces([1], "all"))
        assert await ledger.trace("000001")
    assert (await connect(redis_cluster.url)[0].read(None, list(owners))).owners == owners
    assert not any(server.client.acl_log() for server in redis_cluster.servers)


async def test_a_wrong_password_is_explained_and_not_logged(connect, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with RedisServer(tmp_path, password=PASSWORD) as server:
        memory, _ = connect(server.url.replace("//", "//:mistyped@"))
        assert (await memory.read(KEY, ())).degraded
    assert "password" in caplog.text
    assert "mistyped" not in caplog.text


async def test_sentinels_have_their_own_password(connect, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    with SentinelGroup(tmp_path, password=PASSWORD) as group:
        url = group.url.replace("//", f"//:{ESCAPED}@")
        assert (await connect(url)[0].read(KEY, ())).degraded
        assert "sentinel_password" in caplog.text
        await assert_shared(connect, f"{url}/1?sentinel_password={ESCAPED}")
    assert "s3cret" not in caplog.text


async def test_a_unix_socket(connect, tmp_path_factory):
    folder = tmp_path_factory.mktemp("u")
    with RedisServer(folder, f"unixsocket {folder}/s"):
        await assert_shared(connect, f"unix://{folder}/s?db=2")


@pytest.fixture
def certificates(tmp_path):
    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        command = [redis_bin() / "openssl", "req", "-x509", *key, *files, *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    issue("node", "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    return tmp_path


def tls_settings(folder, port):
    return (
        f"tls-port {port}",
        f"tls-ca-cert-file {folder}/ca.crt",
        f"tls-cert-file {folder}/node.crt",
        f"tls-key-file {folder}/node.key",
    )


async def test_tls_with_a_private_ca_and_a_client_certificate(connect, certificates, caplog):
    port, sentinel_port = free_port(), free_port()
    identity = f"ssl_certfile={certificates}/node.crt&ssl_keyfile={certificates}/node.key"
    options = f"{identity}&ssl_ca_certs={certificates}/ca.crt"
    sentinel = RedisServer(
        certificates,
        *tls_settings(certificates, sentinel_port),
        "tls-replication yes",
        f"sentinel monitor saar 127.0.0.1 {port} 1",
        sentinel=True,
    )
    with RedisServer(certificates, *tls_settings(certificates, port)), sentinel:
        await assert_shared(connect, f"rediss://127.0.0.1:{port}?{options}")
        await assert_shared(
            connect, f"rediss+sentinel://127.0.0.1:{sentinel_port}/saar/1?{options}"
        )
        for untrusted in (f"127.0.0.1:{port}?{identity}", f"localhost:{port}?{options}"):
            caplog.clear()
            assert (await connect(f"rediss://{untrusted}")[0].read(KEY, ())).degraded
            assert "certificate verify failed" in caplog.text
