"""sheaf run: the same results however a job is run, stopped and resumed."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from cluster import PATIENCE_SECONDS, wait_for
from files import write_rows
from processes import children_of, digest_of, stat_of, stored

ROWS = 40
SAMPLES = 3
SAMPLING = ["--n", SAMPLES, "--max-tokens", 40, "--top-p", 0.9, "--seed", 7, "--logprobs", 2]
SLOWLY = ["--max-batch", 1, "--threads", 1]


@contextmanager
def held_midway(sheaf, arguments, out, **options):
    """A run with some results committed, and its one worker frozen short of the end."""
    options.setdefault("stderr", subprocess.PIPE)
    command = sheaf.command(*arguments, *SLOWLY, "--out", out)
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            (worker,) = wait_for(lambda: children_of(process.pid), 0.002)

            def advance_a_little():
                os.kill(worker, signal.SIGCONT)
                time.sleep(0.001)
                os.kill(worker, signal.SIGSTOP)
                time.sleep(0.08)
                return stored(sheaf, out)

            assert wait_for(advance_a_little, 0.002) < ROWS * SAMPLES
            yield process, worker
        finally:
            process.kill()


@pytest.fixture(scope="module")
def job(tiny_model, tmp_path_factory):
    """The arguments of a sampled job, whose prompts differ in length and share prefixes."""
    rows = [{"prompt": "The quick brown fox. " * (i % 7) + f"Row {i}"} for i in range(ROWS)]
    prompts = write_rows(tmp_path_factory.mktemp("job") / "prompts.jsonl", rows)
    return ["run", "--model", tiny_model, "--prompts", prompts, *SAMPLING]


@pytest.fixture(scope="module")
def clean(sheaf, job, tmp_path_factory):
    """The export and the digest of an undisturbed run of that job."""
    out = tmp_path_factory.mktemp("clean") / "out"
    digest = digest_of(sheaf(*job, "--out", out).stderr)

    results = sheaf.export(out)
    expected = [(row, sample) for row in range(ROWS) for sample in range(SAMPLES)]
    assert [(result["index"], result["sample"]) for result in results] == expected
    assert len({tuple(result["token_ids"]) for result in results}) > ROWS
    return sheaf.export_bytes(out), digest


@pytest.fixture
def temporary():
    """A TMPDIR whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.mark.parametrize(
    "flags",
    [
        "--max-batch 1",
        "--max-batch 7",
        "--max-batch 64",
        "--threads 1",
        "--threads 2",
        "--workers 3",
        "--no-prefix-cache",
        "--isa portable",
        "--isa avx2",
        "--isa avx512",
        "--isa amx",
    ],
)
@pytest.mark.release_only
def test_run_flags_change_no_byte(sheaf, job, clean, tmp_path, flags):
    features = {"--isa avx2": "avx2", "--isa avx512": "avx512vl", "--isa amx": "amx_int8"}
    isa_feature = features.get(flags)
    if isa_feature and isa_feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {isa_feature}")

    done = sheaf(*job, *flags.split(), "--out", tmp_path)
    assert (sheaf.export_bytes(tmp_path), digest_of(done.stderr)) == clean


@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGUSR1, 75), (signal.SIGKILL, -9)],
)
def test_a_stopped_run_resumes_and_leaves_nothing_behind(
    sheaf, job, clean, tmp_path, temporary, number, status
):
    env = {"TMPDIR": str(temporary)}
    with held_midway(sheaf, job, tmp_path, env=os.environ | env) as (process, worker):
        committed = stored(sheaf, tmp_path)
        process.send_signal(number)
        _, stderr = process.communicate(timeout=PATIENCE_SECONDS)

    assert process.returncode == status
    wait_for(lambda: not stat_of(worker))
    assert stored(sheaf, tmp_path) >= committed
    assert not (tmp_path / "results.pb").exists()
    if number != signal.SIGKILL:
        assert "run the same command again" in stderr
        assert not list(temporary.iterdir())

    done = sheaf(*job, "--out", tmp_path, env=env)
    assert "resuming" in done.stderr
    assert (sheaf.export_bytes(tmp_path), digest_of(done.stderr)) == clean
    assert (tmp_path / "results.pb").exists()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGUSR1, 75)])
@pytest.mark.parametrize("writer_ends", [False, True])
def test_a_run_stopped_while_it_reads_leaves_nothing_behind(
    sheaf, tiny_model, tmp_path, temporary, number, status, writer_ends
):
    command = sheaf.command("run", "--model", tiny_model, "--prompts", "-", "--out", tmp_path)
    env = os.environ | {"TMPDIR": str(temporary)}
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        print("the first of many", file=process.stdin, flush=True)
        wait_for((tmp_path / "job.db").exists, 0.002)
        process.send_signal(number)
        if writer_ends:
            process.stdin.close()

        assert process.wait(PATIENCE_SECONDS) == status
        assert "nothing new was stored" in process.stderr.read()
    assert not list(temporary.iterdir())
    assert not list(tmp_path.iterdir())


def test_a_killed_worker_is_replaced(sheaf, job, clean, tmp_path):
    with held_midway(sheaf, job, tmp_path) as (process, worker):
        assert os.getpgid(worker) == worker
        os.kill(worker, signal.SIGKILL)
        _, stderr = process.communicate(timeout=PATIENCE_SECONDS)

    assert process.returncode == 0, stderr
    assert f":{worker} was killed by signal 9" in stderr
    assert (sheaf.export_bytes(tmp_path), digest_of(stderr)) == clean

    provenances = [result["provenance"] for result in sheaf.export(tmp_path, "--provenance")]
    assert len({provenance["worker"] for provenance in provenances}) == 2
    assert max(provenance["attempts"] for provenance in provenances) <= 2


def test_a_terminal_gets_a_bar_with_rate_and_time_left(sheaf, job, tmp_path):
    screen, terminal = pty.openpty()
    shown = bytearray()

    def shows_the_bar():
        shown.extend(os.read(screen, 4096))
        return re.search(rb"\r\[[#-]+\] +\d+% \d+/120 results, \d+ tokens/s, \w+ left", shown)

    try:
        with held_midway(sheaf, job, tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
            assert wait_for(shows_the_bar)
    finally:
        os.close(screen)
        os.close(terminal)


def test_a_finished_job_is_not_computed_again(sheaf, job, clean, tmp_path):
    first = sheaf(*job, "--out", tmp_path)
    tokens = sum(result["completion_tokens"] for result in sheaf.export(tmp_path))
    assert re.search(
        rf"generated {tokens} tokens in [\d.]+ s \([\d.]+ tokens/s\); start-up [\d.]+ s",
        first.stderr,
    )
    assert first.stdout == ""

    again = sheaf(*job, "--out", tmp_path)
    assert "generated" not in again.stderr
    assert digest_of(again.stderr) == clean[1]


def test_without_out_the_text_is_printed_and_nothing_kept(sheaf, tiny_model, tmp_path, temporary):
    job = ["run", "--model", tiny_model, "--prompt", "Hello", "--max-tokens", 6, "--workers", 3]
    printed = sheaf(*job, cwd=tmp_path, env={"TMPDIR": str(temporary)}).stdout
    assert not list(tmp_path.iterdir())
    assert not list(temporary.iterdir())

    sheaf(*job, "--out", tmp_path)
    assert printed.strip()
    assert printed == sheaf("export", tmp_path, "--format", "text").stdout


def test_a_warning_to_a_closed_stream_disturbs_nothing(sheaf, tiny_model, tmp_path):
    rows = json.dumps({"prompt": "Hello", "top_p": "draws a warning"})
    command = sheaf.command("run", "--model", tiny_model, "--prompts", "-", "--out", tmp_path)
    closing = ["sh", "-c", '"$@" >&- 2>&-', "sh"]
    subprocess.run(closing + command, input=rows, text=True, check=True, timeout=PATIENCE_SECONDS)
    assert len(sheaf.export(tmp_path)) == 1


def test_a_long_tmpdir_is_no_obstacle(sheaf, tiny_model, tmp_path):
    long = tmp_path / ("x" * 120)
    long.mkdir()
    done = sheaf("run", "--model", tiny_model, "--prompt", "Hi", env={"TMPDIR": str(long)})
    assert "1 result, 0 failed" in done.stderr


def run_rows(sheaf, model, folder, rows, *flags, status=0):
    return sheaf.run_rows(model, rows, folder / "out", *flags, status=status)


def test_more_workers_than_prompts_and_a_short_row_beside_a_long_one(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": "a", "settings": {"max_tokens": count}} for count in (1, 250)]
    results = run_rows(sheaf, tiny_model, tmp_path, rows, "--workers", 5, "--ignore-eos")
    assert [result["completion_tokens"] for result in results] == [1, 250]


def test_one_prompt_under_eight_ids_gives_eight_samples_that_repeat(sheaf, tiny_model, tmp_path):
    rows = [{"id": f"copy-{i}", "prompt": "Once upon a time"} for i in range(8)]

    def samples(rows):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        results = run_rows(sheaf, tiny_model, tmp_path, rows, "--max-tokens", 16, "--ignore-eos")
        return {result["id"]: tuple(result["token_ids"]) for result in results}

    first = samples(rows)
    assert len(set(first.values())) == 8
    assert samples(rows[::-1]) == first


def test_a_bad_row_fails_alone_and_can_be_repaired(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": "fine"}, {"prompt": "word " * 400}]
    good, bad = run_rows(sheaf, tiny_model, tmp_path, rows, "--max-tokens", 4, status=3)
    assert good["error"] is None
    assert bad["error"]["code"] == "prompt_too_long"

    rows[1] = {"prompt": "mended"}
    results = run_rows(sheaf, tiny_model, tmp_path, rows, "--max-tokens", 4, "--retry-failed")
    assert results[0] == good
    assert results[1]["error"] is None


def test_preemption_changes_no_byte(sheaf, job, clean, tmp_path):
    # The window lies just above what the model itself needs, so halve towards it.
    low, high = 1, 64 << 20
    for attempt in range(20):
        memory = (low + high) // 2
        out = tmp_path / str(attempt)
        if sheaf(*job, "--memory", memory, "--out", out, status=None).returncode != 0:
            low = memory
        elif any(r["provenance"]["preemptions"] for r in sheaf.export(out, "--provenance")):
            break
        else:
            high = memory
    else:
        pytest.fail("no amount of memory forced a preemption")

    assert sheaf.export_bytes(out) == clean[0]


def test_an_item_too_big_for_memory_fails_with_the_size_it_needs(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": "a", "settings": {"max_tokens": 250}}]
    prompts = write_rows(tmp_path / "prompts.jsonl", rows)
    job = ["run", "--model", tiny_model, "--prompts", prompts, "--ignore-eos", "--threads", 1]

    # Between too little for the model (status 1) and enough for the item (0) lies status 3.
    low, high = 1, 64 << 20
    for attempt in range(20):
        memory = (low + high) // 2
        out = tmp_path / str(attempt)
        status = sheaf(*job, "--memory", memory, "--out", out, status=None).returncode
        if status == 3:
            break
        low, high = (low, memory) if status == 0 else (memory, high)

    error = sheaf.export(out)[0]["error"]
    assert error["code"] == "out_of_memory"
    needed = re.search(r"--memory (\d+M)", error["message"])[1]
    sheaf(*job, "--memory", needed, "--retry-failed", "--out", out)


def test_a_worker_that_cannot_load_ends_the_run_with_its_message(sheaf, job, tmp_path):
    done = sheaf(*job, "--memory", "1K", "--workers", 2, "--out", tmp_path, status=1)
    assert done.stderr.count("raise --memory") == 1
    assert stored(sheaf, tmp_path) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--temperature -1", "temperature"),
        ("--workers 0", "--workers"),
        ("--memory lots", "--memory"),
        ("--isa mmx", "mmx"),
        ("--model ./absent", "absent"),
        ("--model ./cut", "model.safetensors"),
        ("bad.cfg", "bad.cfg:1.*temperature"),
    ],
)
def test_a_bad_job_or_model_stops_before_any_work(sheaf, job, tiny_model, tmp_path, flags, cause):
    (tmp_path / "bad.cfg").write_text("temprature = 0.5;\n")
    shutil.copytree(tiny_model, tmp_path / "cut")
    os.truncate(tmp_path / "cut" / "model.safetensors", 20000)

    done = sheaf(*job, *flags.split(), "--out", "out", cwd=tmp_path, status=2)
    assert re.search(cause, done.stderr)
    assert not (tmp_path / "out").exists()


def test_a_missing_prompt_file_stops_before_any_work(sheaf, tiny_model, tmp_path):
    job = ["run", "--model", tiny_model, "--prompts", "absent.jsonl", "--out", "out"]
    assert "absent.jsonl" in sheaf(*job, cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "out").exists()
