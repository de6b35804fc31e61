"""Completions, chats and responses that the daemon answers directly, through the openai client."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest
from chat_models import CHATML, make_model
from cluster import Cluster, wait_for
from files import write_rows
from http_api import Api
from tokenizers import Tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # the client's view of completions

HELLO = [{"role": "user", "content": "Hello"}]

# Far more work than any test waits for.
ENDLESS = {"model": "chat", "prompt": "a", "n": 16384, "max_tokens": 250, "ignore_eos": True}


class Server(Api):
    """It also serves the model "chat"."""

    def __init__(self, cluster, model, *flags):
        super().__init__(cluster, "--http-model", f"chat={model}", *flags)
        self.ada = self.client("ada")

    def call(self, path, body=None):
        method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
        response = self.ask(self.token("ada"), method, path, text)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def send(self, body):
        """Returns the connection of a completion whose answer is not yet read."""
        connection = self.connect()
        headers = {"Authorization": f"Bearer {self.token('ada')}"}
        connection.request("POST", "/v1/completions", json.dumps(body), headers)
        return closing(connection)

    def await_busy(self, is_busy=True):
        """The status of its one worker."""

        def find():
            workers = self.poll()["workers"]
            return workers and bool(workers[0]["items_held"]) == is_busy and workers[0]

        return wait_for(find)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "chat")


@pytest.fixture(scope="module")
def server(sheaf, model, tmp_path_factory):
    cluster = Cluster(sheaf, tmp_path_factory.mktemp("cluster"))
    try:
        yield Server(cluster, model, "--workers", 1, "--threads", 1, "--slice-seconds", 1)
    finally:
        cluster.close()


def complete(client, **body):
    return client.completions.create(model=body.pop("model", "chat"), prompt="", extra_body=body)


def essentials(body):
    """An answer without what names or dates it."""
    if isinstance(body, list):
        return [essentials(value) for value in body]
    if not isinstance(body, dict):
        return body
    left_out = {"id", "created", "created_at", "model"}
    return {key: essentials(value) for key, value in body.items() if key not in left_out}


def test_concurrent_requests_get_the_bits_that_a_job_gives(sheaf, server, model, tmp_path):
    scoring = {"prompt": [[5, 6, 7], [8, 9]], "echo": True, "logprobs": 1, "max_tokens": 1}
    requests = [
        ("/v1/completions", scoring | {"temperature": 0}),
        ("/v1/completions", {"prompt": ["a", "b"], "n": 3, "seed": 1, "logprobs": 2}),
        ("/v1/completions", {"prompt": "Beams", "num_beams": 4, "n": 2, "temperature": 0}),
        ("/v1/responses", {"input": "Hello", "seed": 2, "max_output_tokens": 9}),
    ]
    for seed in range(12):
        chat = {"messages": HELLO, "seed": seed, "max_tokens": 1 + 5 * seed, "logprobs": True}
        requests.append(("/v1/chat/completions", chat))

    lines = [
        {"custom_id": f"q{i}", "method": "POST", "url": url, "body": body}
        for i, (url, body) in enumerate(requests)
    ]
    sheaf.run_rows(model, lines, tmp_path / "out")
    exported = sheaf.export(tmp_path / "out", "--format", "openai")

    with ThreadPoolExecutor(len(requests)) as pool:
        answers = list(pool.map(lambda r: server.call(r[0], r[1] | {"model": "chat"}), requests))
    assert essentials(answers) == essentials([line["response"]["body"] for line in exported])
    assert {answer["model"] for answer in answers} == {"chat"}


def test_without_a_seed_each_answer_is_a_new_sample(server):
    def ask():
        return server.ada.chat.completions.create(
            model="chat", messages=HELLO, max_tokens=20, extra_body={"ignore_eos": True}
        )

    answers = [ask() for _ in range(4)]
    assert len({answer.choices[0].message.content for answer in answers}) == 4
    assert len({answer.id for answer in answers}) == 4


def test_a_bad_request_is_refused_with_its_cause(server, model):
    for body, cause in [
        ({"stream": True}, "body: stream"),
        ({"adapter": str(model)}, "adapter cannot be given"),
        ({"adapter": "none"}, "adapter cannot be given"),
        ({"amateur_model": str(model)}, "amateur_model cannot be given"),
        ({"draft_model": "tiny"}, "draft_model cannot be given"),
        ({"watermark": "wm-0123456789abcdef"}, "watermark cannot be given"),
        ({"grammar": f"@{model}/config.json"}, "grammar"),
        ({"temprature": 1}, 'did you mean "temperature"'),
        ({"n": 10**9}, "at most 16384 samples"),
        ({"prompt": [[1], [10**6]]}, "request, prompt 2: "),
        ({"prompt": [1] * 300}, "no room in the model's context"),
    ]:
        with pytest.raises(openai.BadRequestError, match=cause):
            complete(server.ada, **{"prompt": "a"} | body)

    with pytest.raises(openai.NotFoundError, match="the server has tiny, chat"):
        complete(server.ada, model=str(model))


def test_a_body_is_read_as_a_line_of_a_batch_is(server):
    body = {"model": "tiny", "prompt": "a\0b", "max_tokens": 1, "extra_body": {"model": "chat"}}
    text = json.dumps(body).encode("utf-8-sig")
    answer = json.loads(server.ask(server.token("ada"), "POST", "/v1/completions", text).body)
    tokens = server.call("/tokenize", {"model": "chat", "prompt": "a\0b"})["tokens"]
    assert server.call("/detokenize", {"model": "chat", "tokens": tokens})["prompt"] == "a\0b"
    assert (answer["model"], answer["usage"]["prompt_tokens"]) == ("chat", len(tokens))


def test_large_bodies_that_must_take_turns_are_all_answered(server):
    padded = json.dumps({"model": "tiny", "prompt": "a", "max_tokens": 1}).ljust(3 << 20)
    token = server.token("ada")

    def ask(_):
        return server.ask(token, "POST", "/v1/completions", padded).status

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(4))) == [200] * 4


def test_one_owner_delays_no_other_and_stops_costing_work_by_hanging_up(server):
    bob = server.client("bob")
    with server.send(ENDLESS):
        server.await_busy()
        assert complete(bob, prompt="b", max_tokens=3, min_tokens=3).usage.completion_tokens == 3
        assert complete(bob, prompt="b", model="tiny").model == "tiny"
        server.await_busy()
    assert server.await_busy(False)["results"] < ENDLESS["n"]


def test_a_request_outlives_its_worker(server):
    body = {"prompt": "a", "n": 100, "max_tokens": 60, "ignore_eos": True, "seed": 1}
    expected = complete(server.ada, **body).choices
    pid = int(server.await_busy(False)["name"].rsplit(":", 1)[1])

    os.kill(pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(complete, server.ada, **body)
        server.await_busy()
        os.kill(pid, signal.SIGKILL)
        assert answer.result().choices == expected


def test_requests_and_a_long_job_share_one_worker(server, tiny_model, tmp_path):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"prompt": "a"}])
    job = server.submit("--model", tiny_model, "--prompts", prompts, "--n", 10**7)
    wait_for(lambda: server.poll(job)["done"])
    complete(server.ada, prompt="a")

    with server.send(ENDLESS):
        wait_for(lambda: server.poll(job)["workers"] == 0)
        wait_for(lambda: server.poll()["workers"][0]["job"] == job)
    server("cancel", job)


def test_the_tokenizer_is_the_models(server, model, tiny_model):
    text = "Hello <|im_end|> wörld\n"
    ids = Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids

    asked = {"model": "chat", "prompt": text, "add_special_tokens": False}
    assert server.call("/tokenize", asked)["tokens"] == ids
    assert server.call("/detokenize", {"model": "chat", "tokens": ids}) == {"prompt": text}
    assert server.call("/tokenizer_info?model=chat")["chat_template"] == CHATML

    # Like GPT-2, this model gives only the id of its end of text.
    ends = Tokenizer.from_file(str(tiny_model / "tokenizer.json")).id_to_token(502)
    assert server.call("/tokenizer_info?model=tiny")["eos_token"] == ends


def test_without_a_worker_that_can_load_the_model_the_answer_is_503(cluster, model):
    server = Server(cluster, model)
    with pytest.raises(openai.InternalServerError, match=r"503.*start one with `sheaf worker`"):
        complete(server.ada, prompt="a")

    server.worker()
    server.await_workers(1)
    with pytest.raises(openai.InternalServerError, match=r"503.*no worker can load this model"):
        complete(server.ada, prompt="a")
    server.process.await_log("--model-root")

    server.worker(roots=[model])
    server.await_workers(2)
    with server.send(ENDLESS) as connection:
        wait_for(lambda: any(worker["items_held"] for worker in server.poll()["workers"]))
        assert server.process.end() == 0
        assert connection.sock.recv(12) in (b"HTTP/1.1 503", b"")
