"""A hub on loopback that answers as huggingface.co does, with its storage on a second port."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REPO = "org/tiny"
OLD_NAME = "tiny"


def etag_of(contents):
    return hashlib.sha256(contents).hexdigest()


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


class MockHub:
    def __init__(self):
        self.commits = {}
        self.refs = {}
        self.blobs = {}

        self.required_token = None
        self.weights_etag = None  # sent instead of the true one
        self.cut_at = None  # storage sends nothing past this offset
        self.bytes_per_reply = None  # storage hangs up after so many
        self.honours_ranges = True
        self.faults = {}  # by a file's name, the statuses of the next replies

        self.requests = []  # paths asked of the hub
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
        repo, rest = request.path[1:].split("/resolve/")
        revision, name = map(unquote, rest.split("/", 1))
        commit = self.refs.get(revision, revision)
        authorization = request.headers["Authorization"]

        if self.faults.get(name):
            request.reply(self.faults[name].pop(0), {})
        elif repo == OLD_NAME:
            request.reply(307, {"Location": f"/{REPO}/resolve/{rest}"})
        elif repo != REPO:
            request.reply(401, {"X-Error-Code": "RepoNotFound"})
        elif self.required_token and authorization != f"Bearer {self.required_token}":
            request.reply(401, {"X-Error-Code": "GatedRepo"})
        elif commit not in self.commits:
            request.reply(404, {"X-Error-Code": "RevisionNotFound"})
        else:
            self.answer_file(request, commit, name)

    def answer_file(self, request, commit, name):
        headers = {"X-Repo-Commit": commit}
        contents = self.commits[commit].get(name)

        if contents is None:
            request.reply(404, headers | {"X-Error-Code": "EntryNotFound"})
        elif name.endswith(".safetensors"):
            headers["Location"] = f"{self.storage_url}/{etag_of(contents)}"
            headers["X-Linked-Etag"] = f'"{self.weights_etag or etag_of(contents)}"'
            headers["X-Linked-Size"] = len(contents)
            request.reply(302, headers | {"ETag": '"of-the-redirect"'}, b"Found")
        else:
            request.reply(200, headers | {"ETag": f'W/"{etag_of(contents)}"'}, contents)

    def answer_storage(self, request):
        self.downloads.append(request.headers)
        contents = self.blobs[request.path[1:]]

        start, status, headers = 0, 200, {}
        if request.headers["Range"] and self.honours_ranges:
            start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            status = 206
            headers["Content-Range"] = f"bytes {start}-{len(contents) - 1}/{len(contents)}"

        headers["Content-Length"] = len(contents) - start
        request.reply(status, headers, contents[start : self.cut_at][: self.bytes_per_reply])
