"""A hub on loopback that answers as huggingface.co does, with its storage on a second port."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REPO = "org/tiny"
OLD_NAME = "tiny"
LARGE_FILES = (".safetensors", ".gguf", ".parquet")
LISTING = ""  # in place of a file's name, the list of files
DROP = "drop"  # a fault: the connection is closed without a reply


def etag_of(contents):
    """Of a large file."""
    return hashlib.sha256(contents).hexdigest()


def git_id_of(contents):
    return hashlib.sha1(b"blob %d\0" % len(contents) + contents).hexdigest()


def blob_name(name, contents):
    return etag_of(contents) if name.endswith(LARGE_FILES) else git_id_of(contents)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.answer(self)

    def do_GET(self):
        self.server.answer(self)

    def log_message(self, *arguments):
        pass

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def fail(self, fault):
        """A fault is DROP, a status, or a status and headers."""
        if isinstance(fault, tuple):
            self.reply(*fault)
        elif fault != DROP:
            self.reply(fault, {})


class MockHub:
    def __init__(self):
        self.commits = {}
        self.refs = {}
        self.blobs = {}

        self.repo = REPO  # a data set's begins with datasets/
        self.required_token = None
        self.weights_etag = None  # sent instead of the true one
        self.bytes_per_reply = None  # storage hangs up after so many
        self.honours_ranges = True
        self.faults = {}  # by a file's name, those of the next replies
        self.storage_faults = []
        self.wrong_bodies = {}  # by a small file's name, what the next downloads get
        self.small_etag = git_id_of
        self.proves_absence = True  # a 404 names its commit
        self.before_body = lambda name: None  # called as the download of a small file starts
        self.midway = lambda: None  # called when storage has sent half of a reply

        self.requests = []  # paths asked of the hub
        self.times = []  # of those requests
        self.downloads = []  # headers of the requests to storage

        self.servers = []
        self.url = self.serve(self.answer_hub)
        self.storage_url = self.serve(self.answer_storage)

    def serve(self, answer):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.answer = answer
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.servers.append(server)
        return f"http://127.0.0.1:{server.server_port}"

    def close(self):
        while self.servers:
            server = self.servers.pop()
            server.shutdown()
            server.server_close()

    def publish(self, files, branch="main"):
        commit = f"{len(self.commits) + 1:040x}"
        self.commits[commit] = files
        self.refs[branch] = commit
        self.blobs |= {etag_of(contents): contents for contents in files.values()}
        return commit

    def answer_hub(self, request):
        self.requests.append(request.path)
        self.times.append(time.monotonic())
        path = request.path
        if path.startswith(("/api/models/", "/api/datasets/")):
            path = path.removeprefix("/api").removeprefix("/models")
            path = path.replace("/revision/", "/resolve/") + "/"
        repo, rest = path[1:].split("/resolve/")
        revision, name = map(unquote, rest.split("/", 1))
        commit = self.refs.get(revision, revision)
        authorization = request.headers["Authorization"]

        if self.faults.get(name):
            request.fail(self.faults[name].pop(0))
        elif repo == OLD_NAME:
            request.reply(307, {"Location": request.path.replace(OLD_NAME, REPO, 1)})
        elif repo != self.repo:
            request.reply(401, {"X-Error-Code": "RepoNotFound"})
        elif self.required_token and authorization != f"Bearer {self.required_token}":
            request.reply(401, {"X-Error-Code": "GatedRepo"})
        elif commit not in self.commits:
            request.reply(404, {"X-Error-Code": "RevisionNotFound"})
        elif name == LISTING:
            siblings = [{"rfilename": file} for file in self.commits[commit]]
            request.reply(200, {}, json.dumps({"sha": commit, "siblings": siblings}).encode())
        else:
            self.answer_file(request, commit, name)

    def answer_file(self, request, commit, name):
        headers = {"X-Repo-Commit": commit}
        contents = self.commits[commit].get(name)

        if contents is None:
            proof = headers | {"X-Error-Code": "EntryNotFound"}
            request.reply(404, proof if self.proves_absence else {})
        elif name.endswith(LARGE_FILES):
            headers["Location"] = f"{self.storage_url}/{etag_of(contents)}"
            headers["X-Linked-Etag"] = f'"{self.weights_etag or etag_of(contents)}"'
            headers["X-Linked-Size"] = len(contents)
            request.reply(302, headers | {"ETag": '"of-the-redirect"'}, b"Found")
        else:
            headers["ETag"] = f'W/"{self.small_etag(contents)}"'
            if request.command == "GET":
                self.before_body(name)
                if self.wrong_bodies.get(name):
                    contents = self.wrong_bodies[name].pop(0)
            request.reply(200, headers, contents)

    def answer_storage(self, request):
        self.downloads.append(request.headers)
        if self.storage_faults:
            request.fail(self.storage_faults.pop(0))
            return
        contents = self.blobs[request.path[1:]]

        start, status, headers = 0, 200, {}
        if request.headers["Range"] and self.honours_ranges:
            start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            status = 206
            headers["Content-Range"] = f"bytes {start}-{len(contents) - 1}/{len(contents)}"

        headers["Content-Length"] = len(contents) - start
        body = contents[start:][: self.bytes_per_reply]
        request.reply(status, headers, body[: len(body) // 2])
        self.midway()
        with suppress(ConnectionError):
            request.wfile.write(body[len(body) // 2 :])
