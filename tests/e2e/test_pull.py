"""sheaf pull, and through it the hub's cache."""

import errno
import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from files import MODELS
from mock_hub import DROP, OLD_NAME, REPO, blob_name, etag_of

WEIGHTS = "model.safetensors"
CONFIG = "config.json"
GENERATION = "generation_config.json"
CHECK = ["check", "--model", REPO, "--prompt", "a"]
OFFLINE = {"HF_HUB_OFFLINE": "1"}
AT_ONCE = {"Retry-After": 0}
ATTEMPTS = 8


@pytest.fixture
def files(tiny_model):
    names = ["config.json", "generation_config.json", "tokenizer.json", WEIGHTS]
    return {name: (tiny_model / name).read_bytes() for name in names}


@pytest.fixture
def pull(sheaf, hub):
    return lambda name=REPO, **options: Path(sheaf("pull", name, **options).stdout.strip())


@pytest.fixture
def storage(tmp_path):
    return tmp_path / "hub" / "models--org--tiny"


def preloading(sheaf, library):
    return {
        "LD_PRELOAD": str(sheaf.path.parent / "tests" / f"lib{library}.so"),
        "ASAN_OPTIONS": os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def blobs_of(files):
    return {blob_name(name, contents): contents for name, contents in files.items()}


def changed(contents, **keys):
    return json.dumps(json.loads(contents) | keys).encode()


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_cache_has_the_layout_of_huggingface_hub(pull, hub, files, storage):
    commit = hub.publish(files | {"pytorch_model.bin": b"not needed"})

    folder = pull()

    assert folder == storage / "snapshots" / commit
    assert contents_of(folder) == files
    assert (storage / "refs" / "main").read_text() == commit
    for name, contents in files.items():
        assert (folder / name).readlink() == Path("../../blobs") / blob_name(name, contents)


def test_a_wrappers_template_may_be_in_its_processors_file(sheaf, hub, tmp_path):
    folder = MODELS / "tiny-mistral3"
    files = {name: (folder / name).read_bytes() for name in [CONFIG, "tokenizer.json", WEIGHTS]}
    hub.publish(
        files | {"chat_template.json": b'{"chat_template": "Q: {{ messages[0].content }}"}'}
    )
    assert "Q: a" in sheaf(*CHECK, "--chat", "--show", 1).stdout

    model = shutil.copytree(sheaf("pull", REPO).stdout.strip(), tmp_path / "model")
    job = ["run", "--model", model, "--prompt", "a", "--chat", "--max-tokens", 1]
    sheaf(*job, "--out", tmp_path / "job")
    (model / "chat_template.json").write_text('{"chat_template": "R: {{ messages[0].content }}"}')
    assert "model" in sheaf(*job, "--out", tmp_path / "job", status=2).stderr
    (model / "chat_template.json").write_text("{}")
    assert "chat_template.json: chat_template must be text" in sheaf(*job, status=2).stderr


def test_a_cached_commit_needs_no_request(pull, hub):
    folder = pull()
    hub.requests.clear()

    assert pull(f"{REPO}@{folder.name}") == folder
    assert pull(env=OFFLINE) == folder
    assert hub.requests == []


def test_a_job_resumes_at_its_own_commit_when_the_branch_has_moved(
    sheaf, pull, hub, files, tiny_small_model, tmp_path
):
    job = ["run", "--model", REPO, "--prompt", "Hello", "--max-tokens", 8]
    sheaf(*job, "--n", 2, "--out", tmp_path / "whole")
    sheaf(*job, "--out", tmp_path / "grown")

    moved = hub.publish({name: (tiny_small_model / name).read_bytes() for name in files})
    assert pull().name == moved

    sheaf(*job, "--n", 2, "--out", tmp_path / "grown")
    sheaf(*job, "--n", 2, "--out", tmp_path / "new")
    assert sheaf.export(tmp_path / "grown") == sheaf.export(tmp_path / "whole")
    assert sheaf.export(tmp_path / "new") != sheaf.export(tmp_path / "whole")


def test_the_cache_serves_when_the_hub_is_down(sheaf, pull, hub):
    folder = pull()
    hub.close()

    assert pull() == folder
    assert "cannot reach" in sheaf("pull", "org/other", status=1).stderr


def test_a_moved_branch_downloads_only_what_changed(pull, hub, files):
    old = pull()
    newer = files | {GENERATION: b"{}"}
    hub.publish(newer)

    assert contents_of(pull()) == newer
    assert contents_of(old) == files
    assert len(hub.downloads) == 1


def test_revisions_and_renamed_models_are_found(pull, hub, files):
    commit = hub.publish(files, branch="refs/pr/1")

    assert pull(f"{REPO}@refs/pr/1").name == commit
    assert contents_of(pull(OLD_NAME)) == files


def test_shards_download_with_progress(sheaf, hub, files):
    del files[WEIGHTS]
    weight_map = {"a": "one.safetensors", "b": "two.safetensors"}
    for tensor, name in weight_map.items():
        files[name] = safetensors.numpy.save({tensor: np.zeros(500_000, np.float32)})
    files[f"{WEIGHTS}.index.json"] = json.dumps({"weight_map": weight_map}).encode()
    hub.publish(files)

    done = sheaf("pull", REPO)

    assert contents_of(Path(done.stdout.strip())) == files
    assert "downloading two.safetensors: 2.0 of 2.0 MB" in done.stderr


def test_a_job_file_names_the_model(sheaf, pull, files, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text(f'model = "{REPO}";\n')
    assert contents_of(pull(job)) == files

    job.write_text("max_tokens = 3;\n")
    assert "names no model" in sheaf("pull", job, status=2).stderr


def test_the_token_goes_to_the_hub_alone(sheaf, pull, hub, files, tmp_path):
    hub.required_token = "made-up"
    refusal = sheaf("pull", REPO, status=2).stderr
    assert all(word in refusal for word in ["gated", f"{hub.url}/settings/tokens", "HF_TOKEN"])

    (tmp_path / "token").write_text("made-up\n")
    assert "gated" in sheaf("pull", REPO, status=2, env={"HF_TOKEN": "wrong"}).stderr
    assert contents_of(pull()) == files
    assert [headers["Authorization"] for headers in hub.downloads] == [None]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("org/absent", "no such model"), (f"{REPO}@v9", 'no revision "v9"')],
)
def test_what_the_hub_lacks_is_named(sheaf, hub, name, cause):
    assert cause in sheaf("pull", name, status=2).stderr


def test_a_model_without_safetensors_is_refused(sheaf, hub, files):
    del files[WEIGHTS]
    hub.publish(files)
    assert f"{WEIGHTS} is missing" in sheaf("pull", REPO, status=2).stderr


@pytest.mark.parametrize("name", ["./tiny", "../tiny", "/absent/tiny", "a/b/c", "a/", "a@../b"])
def test_a_mistyped_folder_is_not_sought_on_the_hub(sheaf, hub, name, tmp_path):
    assert sheaf("pull", name, status=2, cwd=tmp_path).stderr.endswith(": no such folder\n")
    assert hub.requests == []


def test_offline_mode_is_named_when_it_is_the_cause(sheaf, hub):
    assert "HF_HUB_OFFLINE" in sheaf("pull", REPO, status=1, env=OFFLINE).stderr
    assert hub.requests == []


def test_an_etag_cannot_name_a_file_outside_the_cache(sheaf, hub):
    hub.weights_etag = "../../outside"
    assert "no valid ETag" in sheaf("pull", REPO, status=1).stderr
    assert hub.downloads == []


def test_a_broken_connection_is_taken_up_again(pull, hub, files):
    hub.bytes_per_reply = 100_000
    assert contents_of(pull()) == files


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_killed_download_continues_next_time(sheaf, pull, hub, files, storage, honours_ranges):
    half = len(files[WEIGHTS]) // 2
    is_killed = threading.Event()
    hub.midway = lambda: is_killed.wait(60)
    with subprocess.Popen(sheaf.command("pull", REPO)) as process:
        while [path.stat().st_size for path in storage.glob(f"blobs/{'?' * 64}.*")] != [half]:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    is_killed.set()
    assert list(storage.rglob(WEIGHTS)) == []

    hub.honours_ranges = honours_ranges
    assert contents_of(pull()) == files
    assert hub.downloads[1]["Range"] == f"bytes={half}-"
    assert contents_of(storage / "blobs") == blobs_of(files)


def test_failed_downloads_leave_one_partial_file(sheaf, hub, files, storage):
    hub.bytes_per_reply = 1000
    hub.midway = lambda: hub.storage_faults.append(403)
    for _ in range(3):
        assert f"downloading {WEIGHTS}" in sheaf("pull", REPO, status=1).stderr

    assert [path.read_bytes() for path in storage.rglob("*.incomplete")] == [files[WEIGHTS][:3000]]


def test_another_hosts_partial_file_is_continued_but_never_written(pull, hub, files, storage):
    start = files[WEIGHTS][:5000]
    (storage / "blobs").mkdir(parents=True)
    with (storage / "blobs" / f"{etag_of(files[WEIGHTS])}.far:1:0.incomplete").open("w+b") as other:
        other.write(start)
        other.seek(0)
        pull()
        assert other.read() == start

    assert hub.downloads[0]["Range"] == "bytes=5000-"
    assert contents_of(storage / "blobs") == blobs_of(files)


def test_partial_files_are_removed_after_a_week(pull, storage):
    pull()
    for days in 6, 8:
        path = storage / "blobs" / f"{days:064}.far:1:0.incomplete"
        path.write_bytes(b"start")
        os.utime(path, (time.time() - days * 86400,) * 2)

    pull()
    assert [int(path.name[:64]) for path in storage.rglob("*.incomplete")] == [6]


def test_a_file_of_another_size_is_not_kept(sheaf, hub, files, tmp_path):
    hub.blobs[etag_of(files[WEIGHTS])] += b"more"
    assert "another size" in sheaf("pull", REPO, status=1).stderr
    assert list(tmp_path.rglob(WEIGHTS)) == []


def test_a_damaged_partial_file_is_not_kept(sheaf, pull, hub, files, tmp_path):
    blobs = tmp_path / "hub" / "models--org--tiny" / "blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{etag_of(files[WEIGHTS])}.incomplete").write_bytes(files[WEIGHTS][:9000] + bytes(99))

    assert contents_of(pull()) == files
    assert [headers["Range"] for headers in hub.downloads] == ["bytes=9099-", None]
    assert contents_of(blobs) == blobs_of(files)


def test_a_small_file_with_the_wrong_hash_is_never_published(sheaf, pull, hub, files, storage):
    hub.wrong_bodies[CONFIG] = [files[CONFIG].replace(b"gelu", b"relu")] * 3
    assert "its hash is not the hub's" in sheaf("pull", REPO, status=1).stderr
    assert contents_of(storage / "blobs") == {}

    assert contents_of(pull()) == files


@pytest.mark.parametrize("algorithm", ["sha1", "sha256", "md5"])
def test_a_mirror_may_have_etags_of_its_own(pull, hub, files, algorithm):
    hub.small_etag = lambda contents: hashlib.new(algorithm, contents).hexdigest()
    assert contents_of(pull()) == files


@pytest.mark.parametrize("name", [CONFIG, GENERATION, "tokenizer.json", WEIGHTS])
def test_a_damaged_cached_file_is_fetched_again(sheaf, pull, files, name):
    folder = pull()
    (folder / name).write_bytes(files[name] * 3)
    assert f"{name} differs from the hub's" in sheaf(*CHECK, status=1, env=OFFLINE).stderr

    assert "fetched again" in sheaf(*CHECK).stderr
    assert contents_of(folder) == files


def test_large_cached_weights_are_checked_by_pull_and_when_unreadable(sheaf, pull, files):
    folder = pull()
    for command in ["pull", REPO], CHECK:
        os.truncate(folder / WEIGHTS, 65 << 20)
        sheaf(*command)
        assert contents_of(folder) == files


def test_a_bare_404_does_not_last(sheaf, pull, hub, files, storage):
    hub.faults[GENERATION] = [404]
    folder = pull()
    assert list(storage.glob(f".no_exist/*/{GENERATION}")) == []

    sheaf(*CHECK)
    assert contents_of(folder) == files


def test_a_404_that_was_cached_without_proof_does_not_last(sheaf, pull, hub, files, storage):
    folder = pull()
    (folder / GENERATION).unlink()
    note = storage / ".no_exist" / folder.name / GENERATION
    note.touch()
    assert GENERATION not in sheaf(*CHECK, env=OFFLINE).stderr

    sheaf(*CHECK)
    assert contents_of(folder) == files
    assert not note.exists()


def test_a_pull_from_a_mirror_with_bare_404s_serves_offline(sheaf, pull, hub):
    hub.proves_absence = False
    pull()
    assert "not cached" not in sheaf(*CHECK, env=OFFLINE).stderr


@pytest.mark.parametrize(
    "headers", [{"Retry-After": 1}, {"RateLimit": '"resolvers";r=0;t=0'}], ids=str
)
def test_the_wait_that_the_hub_asks_for_is_kept(sheaf, hub, headers):
    hub.faults[CONFIG] = [(429, headers)]
    assert "HTTP 429; waiting 1 s before retry 1" in sheaf("pull", REPO).stderr
    assert hub.times[1] - hub.times[0] >= 1


def test_a_wait_of_hours_is_refused_at_once(sheaf, hub):
    date = formatdate(time.time() + 7200, usegmt=True)
    for headers in {"Retry-After": date}, {"RateLimit": '"resolvers";r=0;t=7150'}:
        hub.faults[CONFIG] = [(429, headers)]
        assert "try again in 7" in sheaf("pull", REPO, status=1).stderr
    assert len(hub.requests) == 2


def test_passing_faults_are_retried(sheaf, hub, files):
    hub.faults = {CONFIG: [DROP], GENERATION: [DROP], WEIGHTS: [(503, AT_ONCE)] * (ATTEMPTS - 1)}
    hub.storage_faults = [DROP, (429, AT_ONCE), (408, AT_ONCE)]

    done = sheaf("pull", REPO)

    assert contents_of(Path(done.stdout.strip())) == files
    assert "HTTP 429; waiting 0 s" in done.stderr


def test_a_refusal_gives_the_hubs_reason(sheaf, hub):
    refusal = (403, {"X-Error-Message": "Your token lacks the read scope."})
    hub.faults[CONFIG] = [refusal]
    message = sheaf("pull", REPO, status=2).stderr
    assert "HTTP 403: Your token lacks the read scope." in message
    assert "no such model" not in message

    hub.storage_faults = [refusal]
    assert "HTTP 403: Your token lacks the read scope." in sheaf("pull", REPO, status=1).stderr


def test_older_names_of_variables_count_after_the_current_ones(sheaf, pull, hub, tmp_path):
    hub.required_token = "made-up"
    older = {"HUGGINGFACE_HUB_CACHE": str(tmp_path / "old"), "HUGGING_FACE_HUB_TOKEN": "made-up"}
    assert (
        "TRANSFORMERS_OFFLINE" in sheaf(*CHECK, status=1, env={"TRANSFORMERS_OFFLINE": "1"}).stderr
    )
    assert hub.requests == []
    assert pull(env=older).is_relative_to(tmp_path / "old")

    current = {"HF_HUB_CACHE": str(tmp_path / "new"), "HF_HUB_OFFLINE": "0"}
    assert pull(env=older | current | {"TRANSFORMERS_OFFLINE": "1"}).is_relative_to(
        tmp_path / "new"
    )
    for env in {"HF_TOKEN": "wrong"}, {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}:
        assert "gated" in sheaf("pull", REPO, status=2, env=older | env).stderr


def test_a_failed_update_leaves_the_old_commit_in_use(sheaf, pull, hub, files, tiny_small_model):
    old = pull()
    moved = hub.publish({name: (tiny_small_model / name).read_bytes() for name in files})
    hub.faults[WEIGHTS] = [404]
    assert "is missing" in sheaf("pull", REPO, status=2).stderr
    assert pull(env=OFFLINE) == old

    assert pull().name == moved
    assert pull(env=OFFLINE).name == moved


def test_an_optional_file_is_never_left_out_in_silence(sheaf, pull, hub):
    name = "generation_config.json"
    path = pull() / name
    path.unlink()
    job = ["run", "--model", REPO, "--prompt", "Hello", "--max-tokens", 1]
    assert sheaf(*job, env=OFFLINE).stderr.count(f"{name} is not cached") == 1

    hub.faults[name] = [401] * 99
    assert f"{name} is not cached" in sheaf(*job).stderr

    hub.faults[name] = [(429, AT_ONCE)] * ATTEMPTS
    assert "HTTP 429" in sheaf(*job, status=1).stderr
    sheaf(*job)
    assert path.exists()


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        (CONFIG, {"model_type": "mamba"}, '"mamba"'),
        (CONFIG, {"quantization_config": {"quant_method": "awq"}}, '"awq"'),
        (CONFIG, {"activation_function": "mish"}, '"mish"'),
        (CONFIG, {"is_causal": False}, "is_causal"),
        ("tokenizer.json", {"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        (GENERATION, {"suppress_tokens": "all"}, "suppress_tokens"),
    ],
)
def test_what_cannot_run_is_refused_before_its_weights_download(
    sheaf, hub, files, name, keys, cause
):
    hub.publish(files | {name: changed(files[name], **keys)})
    assert cause in sheaf("pull", REPO, status=2).stderr
    assert cause in sheaf(*CHECK, status=2).stderr
    assert hub.downloads == []


def test_a_drafter_with_another_tokenizer_is_refused_before_its_weights_download(
    sheaf, hub, files, tiny_model
):
    tokenizer = json.loads(files["tokenizer.json"])
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["a"], vocabulary["b"] = vocabulary["b"], vocabulary["a"]
    hub.publish(files | {"tokenizer.json": json.dumps(tokenizer).encode()})

    done = sheaf("check", "--model", tiny_model, "--draft-model", REPO, "--prompt", "a", status=2)
    assert "its tokenizer differs" in done.stderr
    assert hub.downloads == []


def test_an_unusable_adapter_is_refused_before_the_weights_download(sheaf, hub, files):
    hub.publish(files | {"adapter_config.json": b"{}", "adapter_model.safetensors": b"more"})
    assert "LoRA" in sheaf("pull", REPO, status=2).stderr
    assert "LoRA" in sheaf("check", "--model", REPO, "--prompt", "a", status=2).stderr
    assert hub.downloads == []


def test_a_cache_that_knows_nothing_of_adapters_serves_offline(sheaf, pull, hub, tmp_path):
    pull()
    (note,) = tmp_path.rglob("adapter_config.json")
    note.unlink()
    hub.close()

    for env in {"HF_HUB_OFFLINE": "1"}, {}:
        assert "adapter" not in sheaf("check", "--model", REPO, "--prompt", "a", env=env).stderr


def test_a_bad_model_in_a_job_does_not_keep_the_rest_away(sheaf, hub, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text(f'model = "org/absent";\ndraft_model = "{REPO}";\n')
    assert "org/absent" in sheaf("pull", job, status=2).stderr
    assert len(hub.downloads) == 1


def test_processes_share_one_download(pull, hub, files):
    with ThreadPoolExecutor(4) as pool:
        folders = list(pool.map(pull, [REPO] * 4))

    assert all(contents_of(folder) == files for folder in folders)
    assert len(hub.downloads) == 1


def test_eight_pulls_whose_locks_are_all_granted_leave_a_right_cache(
    sheaf, pull, hub, files, storage
):
    # No download of these two files can end before all eight have begun.
    everyone = threading.Barrier(8, timeout=60)
    hub.before_body = lambda name: name == CONFIG and everyone.wait()
    hub.midway = everyone.wait

    env = preloading(sheaf, "granted_locks")
    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda _: pull(env=env), range(8)))

    assert len(hub.downloads) == 8
    assert all(contents_of(folder) == files for folder in folders)
    assert contents_of(storage / "blobs") == blobs_of(files)
    assert contents_of(storage / "refs") == {"main": hub.refs["main"].encode()}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_will_do(sheaf, pull, files, code):
    env = preloading(sheaf, "no_locks") | {"NO_LOCKS": str(code)}
    assert contents_of(pull(env=env)) == files


def test_the_real_gpt2_arrives_whole(gpt2):
    with safetensors.safe_open(gpt2 / WEIGHTS, "numpy") as weights:
        assert weights.get_slice("wte.weight").get_shape() == [50257, 768]
