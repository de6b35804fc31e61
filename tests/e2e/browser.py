"""A headless Chromium for tests, driven through its DevTools pipe. Use the `browser` fixture:

browser.open(path.as_uri())
browser.type("#search", "cat")
browser.click("button")
browser.await_text("#results", "3 matches")
assert browser.problems == []
"""

import base64
import json
import os
import select
import shlex
import signal
import subprocess
from contextlib import suppress

from cluster import PATIENCE_SECONDS, wait_for

PROGRAM = "chromium"
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # which root cannot have, and it opens only the tests' own pages
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
]


class Browser:
    """One tab. `requests` has each URL that it asked for, and `problems` each uncaught exception,
    dialog and error in its console, such as a breach of the content security policy."""

    def __init__(self, folder):
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = shlex.join([PROGRAM, *FLAGS, f"--user-data-dir={folder}", "about:blank"])
        with (folder / "browser.log").open("wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", f"exec {command} 3<&0 4>&1 0</dev/null 1>&2"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                env=os.environ | {"HOME": str(folder)},
                start_new_session=True,
            )
        self.unread = b""
        self.count = 0
        self.session = {}
        self.requests = []
        self.problems = []

    def start(self):
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def send(self, method, **parameters):
        self.count += 1
        message = {"id": self.count, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        return self.count

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            more = self.process.stdout.read(1 << 16)
            assert more, "the browser has ended; see browser.log"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def note(self, event, details):
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            self.problems.append(json.dumps(details["exceptionDetails"]))
        elif event == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details["entry"]["text"])
        elif event == "Page.javascriptDialogOpening":
            self.problems.append(f"a dialog: {details['message']}")
            self.send("Page.handleJavaScriptDialog", accept=False)

    def call(self, method, **parameters):
        """The result of a method of the DevTools protocol."""
        number = self.send(method, **parameters)
        while (message := self.receive()).get("id") != number:
            self.note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, script):
        """The value of some JavaScript, or of the promise that it gives."""
        done = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def open(self, url):
        """Forgets the earlier page's requests and problems."""
        self.requests, self.problems = [], []
        assert "errorText" not in self.call("Page.navigate", url=url)
        wait_for(lambda: self.evaluate("document.readyState") == "complete")

    def texts(self, selector):
        """The text of each such element that is shown."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            ".filter((found) => found.checkVisibility()).map((found) => found.textContent)"
        )

    def await_text(self, selector, text):
        wait_for(lambda: any(text in shown for shown in self.texts(selector)))

    def click(self, selector):
        x, y = self.evaluate(
            f"{{ const found = document.querySelector({json.dumps(selector)});"
            "found.scrollIntoView({block: 'center'}); const box = found.getBoundingClientRect();"
            "[box.x + box.width / 2, box.y + box.height / 2] }"
        )
        for kind in ["mousePressed", "mouseReleased"]:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.click(selector)
        self.call("Input.insertText", text=text)

    def save_picture(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
