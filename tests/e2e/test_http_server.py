"""The HTTP server's flags, tokens, owners and limits."""

import getpass
import json
import select
import shutil
import ssl
import subprocess

import openai
import pytest
from cluster import wait_for
from files import MODELS
from http_api import (
    FORM_TYPE,
    Api,
    as_lines,
    await_end,
    completion,
    create_batch,
    form,
    start_batch,
    upload,
)

MODEL = MODELS / "tiny-gpt2"
AS_FORM = {"Content-Type": FORM_TYPE}


def code_of(response):
    return response.status, json.loads(response.body)["error"]["code"]


def test_one_command_serves_with_a_worker_of_its_own(cluster, sheaf, tmp_path):
    shutil.copytree(MODEL, tmp_path / "model")
    config = tmp_path / "serve.cfg"
    config.write_text('state = "state"; http = 0; http_model = ["tiny=model"]; threads = 1;\n')
    daemon = cluster.spawn("serve", "--config", config)
    url = daemon.await_log(r"HTTP API on (http://127\.0\.0\.1:\d+/v1)")[1]
    daemon.await_log("sheaf token NAME")

    token = sheaf("token", "ada", "--state", tmp_path / "state").stdout.strip()
    direct = openai.DefaultHttpxClient(trust_env=False)
    client = openai.OpenAI(base_url=url, api_key=token, http_client=direct)
    batch = start_batch(client, [completion("a", model=None)])
    assert await_end(client, batch).request_counts.completed == 1
    assert daemon.end() == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--http", "0.0.0.0:0", "--http-model", MODEL], "--http-behind-proxy"),
        (["--http", 0], "needs an --http-model"),
        (["--http", 0, "--http-model", MODELS], "--http-model: "),
        (["--http", 0, "--http-model", MODEL, "--http-model", MODEL], "two models"),
        (["--http", 0, "--http-model", MODEL, "--http-key", "k"], "go together"),
        (["--listen", 0, "--http-model", MODEL], "without --http"),
        (["--listen", 0, "--threads", 1], "without --workers"),
    ],
)
def test_flags_that_cannot_work_are_refused(sheaf, tmp_path, flags, message):
    assert message in sheaf("serve", "--state", tmp_path / "state", *flags, status=2).stderr


def test_https(cluster, sheaf, tmp_path):
    for name in "ab":
        subprocess.run(
            f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.pem "
            "-subj /CN=sheaf -addext subjectAltName=IP:127.0.0.1".split(),
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )
    flags = ["--http-certificate", tmp_path / "a.pem", "--http-key"]
    serve = ["serve", "--state", tmp_path / "state", "--http", 0, "--http-model", MODEL]
    assert "is not the key of" in sheaf(*serve, *flags, tmp_path / "b.key", status=2).stderr

    api = Api(cluster, *flags, tmp_path / "a.key")
    trust = ssl.create_default_context(cafile=tmp_path / "a.pem")
    client = api.client("ada", http_client=openai.DefaultHttpxClient(verify=trust, trust_env=False))
    content = b"0123456789" * 100_000
    assert api.url.startswith("https://")
    assert client.files.content(upload(client, content).id).content == content


def test_tokens_come_and_go_while_the_daemon_runs_and_are_stored_nowhere(cluster, sheaf):
    api = Api(cluster)
    command = ["token", "--state", api.state]
    bob = api.token("bob", "--admin")
    (bob_id, _, role, name) = sheaf(*command, "--list").stdout.split()
    assert (role, name) == ("admin", "bob")
    tokens = [bob, *(sheaf(*command, "ada").stdout.strip() for _ in range(2))]

    def statuses():
        return [api.ask(token, "GET", "/v1/models").status for token in tokens]

    assert statuses() == [200, 200, 200]
    stored = [path for path in api.state.rglob("*") if path.is_file()]
    sheaf(*command, "--revoke", bob_id)
    assert statuses() == [401, 200, 200]
    for path in [api.process.log_path, *filter(lambda path: path.exists(), stored)]:
        assert not any(token[6:].encode() in bytes(path) + path.read_bytes() for token in tokens)

    sheaf(*command, "--revoke", "ada")
    assert statuses() == [401, 401, 401]
    assert "no token" in sheaf(*command, "--revoke", "ada", status=2).stderr
    assert "bad name" in sheaf(*command, "a b", status=2).stderr


def test_nothing_of_an_owner_is_seen_or_changed_by_others(cluster):
    api = Api(cluster, "--workers", 1, "--threads", 1)
    ada = api.client("ada")
    file = upload(ada, as_lines([completion("secret")]))
    batch = await_end(ada, create_batch(ada, file))
    files = list(ada.files.list())

    def order(file_id):
        body = {"input_file_id": file_id, "endpoint": batch.endpoint, "completion_window": "24h"}
        return json.dumps(body)

    def about(file_id, batch_id):
        return [
            ("GET", f"/v1/files/{file_id}"),
            ("GET", f"/v1/files/{file_id}/content"),
            ("DELETE", f"/v1/files/{file_id}"),
            ("POST", "/v1/batches", order(file_id)),
            ("GET", f"/v1/batches/{batch_id}"),
            ("POST", f"/v1/batches/{batch_id}/cancel"),
        ]

    lists = [("GET", path) for path in ["/v1/files", "/v1/batches", "/status"]]
    posts = [
        "v1/files",
        "v1/completions",
        "v1/chat/completions",
        "v1/responses",
        "tokenize",
        "detokenize",
    ]
    others = [("POST", f"/{path}") for path in posts]
    others += [("GET", path) for path in ["/v1/models", "/v1/models/tiny", "/tokenizer_info"]]
    for token in [None, "sheaf-" + "0" * 64]:
        for route in [*about(file.id, batch.id), *lists, *others]:
            assert code_of(api.ask(token, *route)) == (401, "invalid_api_key"), route

    bob = api.token("bob")
    for own in files:
        for route, unknown in zip(about(own.id, batch.id), about("ID", "ID"), strict=True):
            answer = api.ask(bob, *route)
            disguised = answer.body.decode().replace(own.id, "ID").replace(batch.id, "ID")
            assert (answer.status, disguised) == (404, api.ask(bob, *unknown).body.decode())
    for route in lists:
        shown = json.loads(api.ask(bob, *route).body)
        assert shown.get("data", shown.get("jobs")) == []
        assert batch.sheaf["job"] not in json.dumps(shown)

    assert (list(ada.files.list()), list(ada.batches.list())) == (files, [batch])
    assert list(api.client(getpass.getuser()).batches.list()) == []
    api.token("boss", "--admin")
    assert list(api.client("boss").batches.list()) == [batch]
    assert api.client("boss").files.delete(file.id).deleted

    expected = {
        ("ada", "upload_file", "done"),
        ("ada", "create_batch", "done"),
        ("ada", "submit", "done"),
        ("bob", "download_file", "denied"),
        ("bob", "cancel_batch", "denied"),
        ("boss", "delete_file", "done"),
        (getpass.getuser(), "create_token", "done"),
    }
    wait_for(lambda: expected <= {(e["who"], e["action"], e["outcome"]) for e in api.audit()})


def test_sizes_past_a_limit_are_refused_before_the_body_is_sent(cluster):
    api = Api(cluster, "--http-file-size", "1M", "--http-owner-size", "2M")
    token = api.token("ada")

    def announce(path, size):
        return code_of(api.ask(token, "POST", path, None, AS_FORM | {"Content-Length": size}))

    def send(size, wrap=lambda body: body):
        body = form(("purpose", b"batch"), ("file", b"x" * size))
        return api.ask(token, "POST", "/v1/files", wrap(body), AS_FORM)

    def in_chunks(body):
        return iter([body])

    assert announce("/v1/files", 10**12) == (413, "file_too_large")
    assert announce("/v1/batches", 10**6) == (413, "request_too_large")
    assert code_of(send(2**20 + 1)) == code_of(send(2**21, in_chunks)) == (413, "file_too_large")
    assert send(2**20).status == send(2**20, in_chunks).status == 200
    assert announce("/v1/files", 2**20) == code_of(send(1)) == (413, "insufficient_quota")
    assert len(list((api.state / "http" / "files").iterdir())) == 2

    with pytest.raises(openai.APIStatusError, match="at most 1 MB"):
        upload(api.client("bob"), b"x" * 30_000_000)
    assert upload(api.client("bob"), b"x").bytes == 1


def test_a_full_disk_and_a_high_rate_are_refused(cluster):
    api = Api(cluster, "--http-free-disk", "1000T", "--http-rate", 3)
    client = api.client("ada")
    with pytest.raises(openai.InternalServerError, match="no room"):
        upload(client, b"x")

    client.models.list()
    client.models.list()
    with pytest.raises(openai.RateLimitError, match="3 requests a minute") as refusal:
        client.models.list()
    assert 1 <= int(refusal.value.response.headers["Retry-After"]) <= 20
    assert api.client("bob").models.list().data


def test_a_bad_or_broken_upload_leaves_nothing(cluster):
    api = Api(cluster)
    token = api.token("ada")
    purpose, file = ("purpose", b"batch"), ("file", b"abc")
    for body, cause in [
        (form(purpose), "no file"),
        (form(file), "only for batches"),
        (form(purpose, file, file), "several files"),
        (form(purpose, file, ("other", b"1")), "unknown field"),
        (form(purpose, file)[:-12], "breaks off"),
    ]:
        response = api.ask(token, "POST", "/v1/files", body, AS_FORM)
        assert response.status == 400 and cause in response.body.decode()

    headers = AS_FORM | {"Authorization": f"Bearer {token}", "Content-Length": 10**6}
    stalled = [api.connect() for _ in range(9)]
    for connection in stalled:
        connection.request("POST", "/v1/files", form(purpose, file)[:-12], headers)
    (refused,) = wait_for(lambda: [c for c in stalled if select.select([c.sock], [], [], 0)[0]])
    assert refused.getresponse().status == 429
    for connection in stalled:
        connection.close()
    wait_for(lambda: api.ask(token, "POST", "/v1/files").status == 400)

    assert list((api.state / "http" / "files").iterdir()) == []
    assert list(api.client("ada").files.list()) == []


def test_files_are_not_removed_for_lack_of_their_catalog(cluster, sheaf):
    api = Api(cluster)
    file = upload(api.client("ada"), b"precious")
    api.kill()
    (api.state / "http" / "catalog.db").unlink()

    serve = ["serve", "--state", api.state, "--http", 0, "--http-model", MODEL]
    assert "restore the one" in sheaf(*serve, status=2).stderr
    assert (api.state / "http" / "files" / file.id).read_bytes() == b"precious"
