"""A job that meets each way in which format version 2 reads a job otherwise than version 1.

Run with the path of a Sheaf of format version 1, it writes tests/fixtures/old-job: the job's
folder, stopped before any worker came, and the digest that that Sheaf gives it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from chat_models import CLOSE, END, THINK, TOKENS, added_token, make_llama2, make_model, say
from files import FIXTURES, write_rows
from processes import digest_of

KEPT = FIXTURES / "old-job"
CALL = {"function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
TALK = [say("user", f"Hi{CLOSE}"), say("assistant", None, tool_calls=[CALL])]
PREFILL = [say("user", "Hi"), say("assistant", "It is")]
LIKELY_CLOSE = {"logit_bias": {"492": 6}}
ROWS = [
    {"prompt": f"A{END}{THINK}"},
    {"prompt": "It is ", "continuation": "the"},
    {"prompt": "It is ", "settings": {"choice": ["a", "the", "of"], "n": 8}},
    {"prompt": "A", "settings": {"mirostat": 2}},
    {"prompt": "A", "settings": {"regex": "a{300}"}},
    {"prompt": "A", "settings": {"stop": CLOSE, **LIKELY_CLOSE}},
    {"prompt": "A", "settings": {"logit_bias": {"7": 20}}},
    {"messages": TALK},
    {"messages": PREFILL, "continue_final_message": True},
    {"messages": PREFILL, "chat_template_kwargs": {"continue_final_message": True}},
]
FIELDS = [{"text": f"A{CLOSE}", "continuation": "b"}, {"text": "A", "settings": {"n": 2}}]
JOBS = {
    "rows": ["--model", "fixtures/chat", "--prompts", "rows.jsonl"],
    "fields": ["--model", "fixtures/chat", "--prompts", "fields.jsonl", "--template", "S: {text}"],
    "spaces": ["--model", "fixtures/llama2", "--prompt", "the</s>the", "--prompt-logprobs"],
}


def add_snapshot(folder, name):
    """Where the cache has the model fixtures/NAME."""
    repository = folder / "cache" / f"models--fixtures--{name}"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("0" * 40)
    return repository / "snapshots" / ("0" * 40)


def prepare(folder):
    """Writes the prompts and a download cache, and returns the environment that uses it."""
    make_llama2(add_snapshot(folder, "llama2"), tokenizer_class="LlamaTokenizer")
    make_model(
        add_snapshot(folder, "chat"),
        tokens=TOKENS[:-1],
        ends=[END],
        generation={"do_sample": True, "top_k": 5, "suppress_tokens": [7]},
        eos_token=CLOSE,
        added_tokens_decoder={"493": added_token(THINK)},
    )
    write_rows(folder / "rows.jsonl", ROWS)
    write_rows(folder / "fields.jsonl", FIELDS)
    return {"HF_HUB_CACHE": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}


def keep(sheaf, name, job):
    done = subprocess.run([sheaf, "run", *job], capture_output=True, text=True, check=True)
    idle = ["--workers", "0", "--listen", f"ipc://{Path.cwd()}/socket"]
    with subprocess.Popen([sheaf, "run", *job, *idle, "--out", name]) as process:
        time.sleep(2)
        process.terminate()
    (KEPT / name).mkdir(parents=True)
    shutil.copy(Path(name) / "job.db", KEPT / name)
    return digest_of(done.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(prepare(Path(scratch)))
        os.chdir(scratch)
        digests = {name: keep(sys.argv[1], name, job) for name, job in JOBS.items()}
        (KEPT / "digests.json").write_text(json.dumps(digests) + "\n")
