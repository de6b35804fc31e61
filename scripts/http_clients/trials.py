"""Runs the trials of scripts/test-http, each against a daemon of its own.

Each client gets a virtual environment under build/http-clients, or under $CLIENT_ENVIRONMENTS.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
SHEAF = os.environ.get("SHEAF", str(BUILD / "sheaf"))
ENVIRONMENTS = Path(os.environ.get("CLIENT_ENVIRONMENTS", BUILD / "http-clients"))

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PACKAGES = {
    "curator": ["bespokelabs-curator==0.1.31"],
    "inspect": ["inspect-ai==0.3.298", "openai==3.76.1"],
}
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Germany": "Berlin"}
UPLOAD_BYTES = 1 << 30
MEMORY_LIMIT_MB = 200

# These keep the clients from reporting their use, and from downloading tables of prices.
OFFLINE = {
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "no_proxy": "127.0.0.1",
}


@dataclass
class Daemon:
    pid: int
    folder: Path
    variables: dict[str, str]

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def run(self, environment: str, program: str, *arguments: str) -> str:
        """The last line that a program of this folder prints."""
        command = [python_of(environment), str(HERE / program), *arguments]
        variables = os.environ | OFFLINE | self.variables | {"HOME": str(self.folder)}
        output = subprocess.check_output(command, cwd=self.folder, env=variables, text=True)
        return output.splitlines()[-1]


def python_of(client: str) -> str:
    folder = ENVIRONMENTS / client
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *PACKAGES[client]], check=True)
        (folder / "ready").touch()
    return str(folder / "bin/python")


@contextmanager
def serve(*flags: str) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state = ["--state", str(folder / "state")]
        token = subprocess.check_output([SHEAF, "token", "ada", *state], text=True).strip()
        command = [SHEAF, "serve", *state, "--http", "0", "--http-model", f"small={MODEL}", *flags]
        log = folder / "serve.log"
        with log.open("w") as stream, subprocess.Popen(command, stderr=stream) as process:
            try:
                while not (address := re.search(r"HTTP API on (\S+)\n", log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.1)
                variables = {"OPENAI_BASE_URL": address[1], "OPENAI_API_KEY": token}
                yield Daemon(process.pid, folder, variables)
            finally:
                process.terminate()


def try_upload() -> bool:
    with serve("--listen", "0") as daemon:
        before_mb = daemon.peak_mb()
        report = daemon.run("inspect", "large_file.py", str(UPLOAD_BYTES))
        print(f"upload: {report}; peak memory {daemon.peak_mb():.0f} MB, {before_mb:.0f} MB before")
        return daemon.peak_mb() < MEMORY_LIMIT_MB


def try_kills() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [python_of("inspect"), str(HERE / "kills.py"), SHEAF, folder]
        return subprocess.run(command, env=os.environ | OFFLINE).returncode == 0


def try_client(client: str) -> bool:
    questions = {f"What is the capital of {land}?": city for land, city in CAPITALS.items()}
    with serve() as daemon:
        answers = json.loads(daemon.run(client, f"{client}_batch.py", *questions))
        audit = (daemon.folder / "state/audit.jsonl").read_text()

    right = sum(city in answers[question] for question, city in questions.items())
    batches = audit.count('"create_batch"')
    print(f"{client}: {right} of {len(questions)} answers are right, from {batches} batch")
    return right == len(questions) and batches == 1


def main() -> None:
    known: dict[str, Callable[[], bool]] = {
        "upload": try_upload,
        "kills": try_kills,
        "curator": lambda: try_client("curator"),
        "inspect": lambda: try_client("inspect"),
    }
    names = sys.argv[1:] or list(known)
    if not set(names) <= set(known):
        sys.exit(f"the trials are {', '.join(known)}")

    outcomes = [known[name]() for name in names]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
