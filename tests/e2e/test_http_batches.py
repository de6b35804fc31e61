"""Files and batches through the `openai` package's client."""

import gzip
import json
import os
import shutil
import signal
import time

import openai
import pytest
from chat_models import make_model, say
from cluster import Cluster, wait_for
from files import MODELS, write_rows
from http_api import (
    Api,
    as_lines,
    await_end,
    await_job,
    completion,
    create_batch,
    read_lines,
    request,
    start_batch,
    upload,
)

CHAT = "/v1/chat/completions"


@pytest.fixture(scope="module")
def api(sheaf, tmp_path_factory):
    cluster = Cluster(sheaf, tmp_path_factory.mktemp("cluster"))
    narrow = {"do_sample": True, "top_k": 1}
    chat = make_model(cluster.folder / "chat-model", generation=narrow)
    yield Api(cluster, "--http-model", f"org/chat={chat}", "--workers", 1, "--threads", 1)
    cluster.close()


@pytest.fixture
def client(api, request):
    """Each test is an owner of its own."""
    return api.client(request.node.originalname[:60])


def long_requests(count):
    return [completion(f"q{i}", f"Row {i}", max_tokens=200, ignore_eos=True) for i in range(count)]


def compute_a_little(api, client, batch):
    """Runs a worker in short spells, until some results are stored. Returns it, frozen."""
    worker = api.worker("--max-batch", 1)
    (child,) = wait_for(worker.children, 0.005)

    def has_results():
        os.kill(child, signal.SIGCONT)
        time.sleep(0.02)
        os.kill(child, signal.SIGSTOP)
        return client.batches.retrieve(batch.id).request_counts.completed > 0

    wait_for(has_results)
    return worker


def choices_of(lines):
    return [(line["custom_id"], line["response"]["body"].get("choices")) for line in lines]


def test_a_batch_goes_on_through_kills_and_has_the_results_of_a_run(cluster, sheaf, tmp_path):
    requests = [*long_requests(250), completion("list", ["a", "b"], n=2)]
    requests.insert(3, completion("bad", suffix="x"))
    api = Api(cluster)
    client = api.client("ada", max_retries=2)

    file = upload(client, as_lines(requests))
    api.restart()
    batch = create_batch(client, file)
    api.restart()
    assert create_batch(client, file).id == batch.id

    await_job(client, batch)
    worker = compute_a_little(api, client, batch)
    api.restart()
    assert 0 < client.batches.retrieve(batch.id).request_counts.completed < 250
    worker.signal_all(signal.SIGKILL)
    api.worker()
    ended = await_end(client, batch)
    api.restart()

    assert client.batches.retrieve(batch.id) == ended
    assert (ended.status, ended.error_file_id) == ("completed", None)
    assert ended.request_counts.to_dict() == {"total": 252, "completed": 251, "failed": 1}
    assert len(api.status()["jobs"]) == 1

    lines = read_lines(client, ended.output_file_id)
    assert [line["custom_id"] for line in lines] == [each["custom_id"] for each in requests]
    assert "suffix" in lines[3]["response"]["body"]["error"]["message"]
    bodies = [line["response"]["body"] for line in lines if line["custom_id"] != "bad"]
    answers = [openai.types.Completion.model_validate(body) for body in bodies]
    assert {answer.model for answer in answers} == {"tiny"}
    assert ended.usage.total_tokens == sum(answer.usage.total_tokens for answer in answers)

    prompts = write_rows(tmp_path / "requests.jsonl", requests)
    run = ["run", "--model", MODELS / "tiny-gpt2", "--prompts", prompts, "--threads", 1]
    sheaf(*run, "--out", tmp_path / "out", status=3)
    assert choices_of(lines) == choices_of(sheaf.export(tmp_path / "out", "--format", "openai"))


def test_a_request_chooses_its_model_and_has_openais_defaults(client):
    assert [model.id for model in client.models.list()] == ["tiny", "org/chat"]
    assert client.models.retrieve("org/chat").id == "org/chat"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve(str(MODELS / "tiny-gpt2"))

    # The model's own files ask for top-k 1, under which all samples would be the same.
    chat = request("c", CHAT, model="org/chat", messages=[say("user", "Hi")], n=8, max_tokens=5)
    ended = await_end(client, start_batch(client, [chat], endpoint=CHAT))
    (line,) = read_lines(client, ended.output_file_id)
    answer = openai.types.chat.ChatCompletion.model_validate(line["response"]["body"])
    assert answer.model == ended.model == "org/chat"
    assert len({choice.message.content for choice in answer.choices}) > 1

    requests = [
        completion("plain", ignore_eos=True),
        completion("beams", num_beams=2),
        completion("choice", guided_choice=["yes", "no"]),
    ]
    lines = read_lines(client, await_end(client, start_batch(client, requests)).output_file_id)
    assert [line["response"]["status_code"] for line in lines] == [200] * 3, lines
    assert lines[0]["response"]["body"]["usage"]["completion_tokens"] == 16


def test_a_batch_that_fails_validation_names_each_line(api, client):
    lines = [
        (completion("a"), None),
        (completion("a"), "duplicate_custom_id"),
        (request("b", CHAT, messages=[say("user", "Hi")]), "mismatched_url"),
        (completion("c", model="org/chat"), "mismatched_model"),
        (completion("d", model=str(MODELS / "tiny-gpt2")), "model_not_found"),
        (completion("e", model=None), "model_not_found"),
        (completion("f", draft_model=str(MODELS / "tiny-gpt2")), "model_not_found"),
        (completion("g", extra_body={"adapter": str(MODELS / "tiny-gpt2")}), "model_not_found"),
        (completion("h", amateur_model=str(MODELS / "tiny-gpt2")), "model_not_found"),
        (completion("i", ["a"] * 2000, n=100), "request_too_large"),
        (completion("j" * 2000), "invalid_request"),
        (completion("k", watermark="wm-0123456789abcdef"), "invalid_request"),
        ({"prompt": "no request"}, "invalid_request"),
    ]
    content = as_lines(line for line, _ in lines) + b'{"custom_id": \n'
    ended = await_end(client, create_batch(client, upload(client, content)))

    expected = [(number, code) for number, (_, code) in enumerate(lines, 1) if code]
    assert ended.status == "failed" and ended.failed_at and not ended.output_file_id
    assert [(e.line, e.code) for e in ended.errors.data] == [*expected, (14, "invalid_request")]
    assert json.loads(api.ask(client.api_key, "GET", "/status").body)["jobs"] == []


@pytest.mark.parametrize("content", [b"\n\n", b"PAR1\0\0\0\0PAR1", b"\x1f\x8b\x08broken"])
def test_a_file_that_is_no_batch_fails_without_naming_the_daemons_paths(api, client, content):
    ended = await_end(client, create_batch(client, upload(client, content)))
    assert ended.status == "failed"
    assert ended.errors.data[0].message and api.state.name not in ended.to_json()


def test_a_file_as_windows_saves_it_gives_the_same_answers(client):
    content = as_lines([completion("a", "é\u2028"), completion("b")])
    saved = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"\r\n"
    batches = [create_batch(client, upload(client, each)) for each in (content, saved)]
    first, second = (read_lines(client, await_end(client, b).output_file_id) for b in batches)
    assert len(first) == 2 and choices_of(first) == choices_of(second)


def test_a_cancelled_batch_has_each_request_in_one_of_its_files(cluster):
    api = Api(cluster)
    client = api.client("ada")
    requests = long_requests(1000)
    file = upload(client, as_lines(requests))
    batch = create_batch(client, file)
    client.files.delete(file.id)

    await_job(client, batch)
    compute_a_little(api, client, batch).signal_all(signal.SIGKILL)
    assert client.batches.cancel(batch.id).status == "cancelling"
    api.restart()
    ended = await_end(client, batch)

    answered = read_lines(client, ended.output_file_id)
    others = read_lines(client, ended.error_file_id)
    assert ended.status == client.batches.cancel(batch.id).status == "cancelled"
    assert sorted(line["custom_id"] for line in answered + others) == sorted(
        each["custom_id"] for each in requests
    )
    assert {line["error"]["code"] for line in others} == {"batch_cancelled"}
    assert ended.request_counts.completed == len(answered) > 0
    assert ended.request_counts.failed == len(others) > 0


def test_a_batch_ends_with_its_window_and_follows_what_is_done_to_its_job(cluster):
    api = Api(cluster)
    client = api.client("ada")
    file = upload(client, as_lines([completion("a", ["x", "y"])]))
    late = create_batch(client, file, completion_window="1s")
    batch = create_batch(client, file)

    api("cancel", await_job(client, batch))
    assert await_end(client, batch).status == "cancelled"
    again = create_batch(client, file)
    assert again.id != batch.id

    ended = await_end(client, late)
    assert (ended.status, ended.output_file_id) == ("expired", None)
    (line,) = read_lines(client, ended.error_file_id)
    assert (line["custom_id"], line["error"]["code"]) == ("a", "batch_expired")

    job = await_job(client, again)
    api.kill()
    shutil.rmtree(api.state / "jobs" / job)
    api.start()
    assert [error.code for error in await_end(client, again).errors.data] == ["job_removed"]


def test_deleting_the_output_removes_the_job_and_lets_the_batch_be_made_again(api, client):
    file = upload(client, as_lines([completion("a")]))
    ended = await_end(client, create_batch(client, file, metadata={"name": "é" * 300}))
    assert create_batch(client, file, metadata={"name": "é" * 300}).id == ended.id
    assert api.status(ended.sheaf["job"])["tag"].startswith(f"{ended.id} éé")
    with pytest.raises(openai.ConflictError):
        client.batches.cancel(ended.id)

    assert client.files.delete(ended.output_file_id).deleted
    assert not (api.state / "jobs" / ended.sheaf["job"]).exists()
    assert not (api.state / "http" / "files" / ended.output_file_id).exists()
    assert create_batch(client, file, metadata={"name": "é" * 300}).id != ended.id


def test_deleting_a_file_leaves_a_job_that_has_gone_further(cluster):
    api = Api(cluster)
    client = api.client("ada")
    batches = [start_batch(client, [completion(name)]) for name in "ab"]
    resumed, _ = (await_job(client, batch) for batch in batches)
    ended = [await_end(client, client.batches.cancel(batch.id)) for batch in batches]

    api.worker()
    api("resume", resumed)
    api.wait(resumed)
    for batch in ended:
        client.files.delete(batch.error_file_id)
    assert [job["id"] for job in api.status()["jobs"]] == [resumed]


def test_a_batch_is_made_again_once_its_models_name_stands_for_other_files(cluster):
    model = shutil.copytree(MODELS / "tiny-gpt2", cluster.folder / "model")
    api = Api(cluster, "--http-model", f"latest={model}", "--workers", 1, "--threads", 1)
    client = api.client("ada", max_retries=2)
    file = upload(client, as_lines([completion("a", model="latest")]))
    first = await_end(client, create_batch(client, file))
    api.restart()
    assert create_batch(client, file).id == first.id

    shutil.rmtree(model)
    shutil.copytree(MODELS / "tiny-llama", model)
    api.restart()
    assert create_batch(client, file).id != first.id


def test_a_body_that_cannot_be_read_fails_alone(client):
    cut = completion("cut", "half an emoji \ud83d")
    ended = await_end(client, start_batch(client, [cut, completion("whole")]))
    lines = read_lines(client, ended.output_file_id)
    assert [line["response"]["status_code"] for line in lines] == [400, 200]

    ended = await_end(client, start_batch(client, [cut]))
    assert [error.code for error in ended.errors.data] == ["invalid_file"]


def test_a_compressed_file_must_fit_in_the_owners_room_once_unpacked(cluster):
    client = Api(cluster, "--http-owner-size", "1M").client("ada")
    requests = [completion(f"q{i}", "a" * 100_000) for i in range(20)]
    batch = create_batch(client, upload(client, gzip.compress(as_lines(requests))))
    (error,) = await_end(client, batch).errors.data
    assert "do not fit in the 1 MB" in error.message


def test_files_keep_their_bytes_and_expire(client):
    content = bytes(range(256)) * 1000 + b"\r\n--\r\n"
    file = upload(client, content, "naïve <b>.jsonl")
    openai.types.FileObject.model_validate(file.to_dict(), strict=True)
    assert (file.bytes, file.filename) == (len(content), "naïve <b>.jsonl")
    assert client.files.wait_for_processing(file.id).status == "processed"
    assert client.files.content(file.id).content == content

    soon = {"anchor": "created_at", "seconds": 1}
    brief = upload(client, as_lines([completion("a")]), expires_after=soon | {"seconds": 2})
    assert brief.expires_at == brief.created_at + 2
    await_end(client, create_batch(client, brief, output_expires_after=soon))
    wait_for(lambda: [each.id for each in client.files.list()] == [file.id])


def test_lists_come_in_pages_even_while_files_are_deleted(client):
    files = [upload(client, b"x") for _ in range(5)]
    batches = [create_batch(client, file) for file in files]
    ids = [file.id for file in files]

    assert [each.id for each in client.batches.list(limit=2)] == [b.id for b in batches[::-1]]
    assert [each.id for each in client.files.list(limit=2, order="asc")] == ids
    assert list(client.files.list(purpose="batch_output")) == []
    assert [client.files.delete(each.id).id for each in client.files.list(limit=2)] == ids[::-1]
    assert list(client.files.list()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"endpoint": "/v1/embeddings"}, "endpoint"),
        ({"completion_window": "soon"}, "completion_window"),
        ({"metadata": {"a": 1}}, "metadata"),
        ({"output_expires_after": {"seconds": 5}}, "anchor"),
        ({"extra_body": {"metdata": {}}}, "metadata"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(client, options, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        create_batch(client, upload(client, b"x"), **options)
    assert list(client.batches.list()) == []
