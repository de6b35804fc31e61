"""sheaf keygen: the folders that it makes, and what it refuses."""

import stat

import pytest


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def keys(sheaf, tmp_path):
    sheaf("keygen", tmp_path / "new" / "keys", umask=0)
    return tmp_path / "new" / "keys"


def test_each_role_has_a_private_folder(keys):
    made = contents(keys)
    assert set(made) == {
        "server/secret.key",
        "server/clients/client.pub",
        "server/workers/worker.pub",
        "client/secret.key",
        "client/server.pub",
        "worker/secret.key",
        "worker/server.pub",
    }
    assert made["client/server.pub"] == made["worker/server.pub"]
    assert len(set(made.values())) == 6
    for path in keys.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_named_keys_are_added_and_nothing_is_overwritten(sheaf, keys):
    first = contents(keys)
    sheaf("keygen", keys, "--client", "ops@site", "--worker", "node7")
    second = contents(keys)
    assert first.items() < second.items()
    assert {"server/clients/ops@site.pub", "worker-node7/secret.key"} < set(second)

    for again in [(), ("--worker", "node7"), ("--worker", "worker")]:
        assert "never overwritten" in sheaf("keygen", keys, *again, status=2).stderr
    assert contents(keys) == second


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", "a b", "x" * 65])
def test_a_name_cannot_leave_the_folder(sheaf, keys, name):
    before = contents(keys.parent)
    assert "bad name" in sheaf("keygen", keys, "--client", name, status=2).stderr
    assert contents(keys.parent) == before


def test_a_key_survives_an_editor_but_not_damage(sheaf, keys):
    secret = keys / "server" / "secret.key"
    key = secret.read_text().strip()

    secret.write_bytes(b"\xef\xbb\xbf\r\n" + key.encode() + b" \r\n\r\n")
    sheaf("keygen", keys, "--client", "second")
    made = contents(keys)
    assert made["client-second/server.pub"] == made["client/server.pub"]

    for damaged in ["", key[:-1], key + "x", key + "\0", "#" * 40]:
        secret.write_text(damaged)
        assert f"{secret}: not a key" in sheaf("keygen", keys, "--client", "third", status=2).stderr
