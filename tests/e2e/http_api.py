"""A daemon that serves HTTP, with its clients:

api = Api(cluster, "--workers", 1)
batch = start_batch(api.client("ada"), [completion("q1", "Hello")])
assert await_end(api.client("ada"), batch).status == "completed"
"""

import http.client
import json
import signal
from urllib.parse import urlsplit

import openai
from cluster import PATIENCE_SECONDS, Daemon, wait_for
from files import MODELS

ENDED = {"completed", "failed", "cancelled", "expired"}
FORM_TYPE = "multipart/form-data; boundary=edge"


class Api(Daemon):
    """It serves the model "tiny", and has no workers unless its flags say so."""

    def __init__(self, cluster, *flags, state=None):
        self.url = "http://127.0.0.1:0"
        self.tokens = {}
        flags = ["--http-model", f"tiny={MODELS / 'tiny-gpt2'}", *flags]
        state = state or cluster.folder / f"state-{len(cluster.processes)}"
        super().__init__(cluster, flags, state, "tcp://127.0.0.1:0")

    def start(self):
        flags = self.flags
        self.flags = [*flags, "--http", urlsplit(self.url).netloc]
        super().start()
        self.flags = flags
        self.url = self.process.await_log(r"HTTP API on (\S+)/v1")[1]

    def restart(self):
        self.process.signal_all(signal.SIGKILL)
        self.process.wait()
        self.start()

    def token(self, name, *flags):
        if name not in self.tokens:
            made = self.cluster.sheaf("token", name, "--state", self.state, *flags)
            self.tokens[name] = made.stdout.strip()
        return self.tokens[name]

    def client(self, name, **options):
        """The `openai` package's client, which here retries nothing unless it is told to."""
        options.setdefault("max_retries", 0)
        options.setdefault("http_client", openai.DefaultHttpxClient(trust_env=False, verify=False))
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.token(name), **options)

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_SECONDS)

    def ask(self, token, method, path, body=None, headers=None):
        """The response, with its bytes as `body`."""
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        connection = self.connect()
        connection.request(method, path, body, authorization | (headers or {}))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def audit(self):
        lines = (self.state / "audit.jsonl").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]


def form(*parts):
    """A multipart body of FORM_TYPE, from pairs of a name and bytes."""
    head = '--edge\r\nContent-Disposition: form-data; name="{}"\r\n\r\n'
    pieces = [head.format(name).encode() + value + b"\r\n" for name, value in parts]
    return b"".join(pieces) + b"--edge--\r\n"


def request(custom_id, url, **body):
    return {"custom_id": custom_id, "method": "POST", "url": url, "body": {"model": "tiny"} | body}


def completion(custom_id, prompt="Hello", **body):
    return request(custom_id, "/v1/completions", prompt=prompt, **body)


def as_lines(requests):
    return "".join(json.dumps(each) + "\n" for each in requests).encode()


def upload(client, content, name="requests.jsonl", **options):
    return client.files.create(file=(name, content), purpose="batch", **options)


def create_batch(client, file, **options):
    options = {"endpoint": "/v1/completions", "completion_window": "24h"} | options
    return client.batches.create(input_file_id=file.id, **options)


def start_batch(client, requests, **options):
    return create_batch(client, upload(client, as_lines(requests)), **options)


def await_batch(client, batch, condition):
    """The batch once the condition holds. Each answer on the way must be of the package's type."""

    def look():
        now = client.batches.retrieve(batch.id)
        openai.types.Batch.model_validate(now.to_dict(), strict=True)
        assert now.request_counts is not None
        assert condition(now) or now.status not in ENDED, now
        return condition(now) and now

    return wait_for(look)


def await_end(client, batch):
    return await_batch(client, batch, lambda now: now.status in ENDED)


def await_job(client, batch):
    """The id of the batch's job."""
    return await_batch(client, batch, lambda now: "job" in now.sheaf).sheaf["job"]


def read_lines(client, file_id):
    return [json.loads(line) for line in client.files.content(file_id).text.splitlines()]
