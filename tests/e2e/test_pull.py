"""sheaf pull, and through it the hub's cache."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from mock_hub import OLD_NAME, REPO, MockHub, etag_of

WEIGHTS = "model.safetensors"


@pytest.fixture
def files(tiny_model):
    names = ["config.json", "generation_config.json", "tokenizer.json", WEIGHTS]
    return {name: (tiny_model / name).read_bytes() for name in names}


@pytest.fixture
def hub(files, tmp_path, monkeypatch):
    hub = MockHub()
    hub.publish(files)

    for name in ["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    yield hub
    hub.close()


@pytest.fixture
def pull(sheaf, hub):
    return lambda name=REPO, **options: Path(sheaf("pull", name, **options).stdout.strip())


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_cache_has_the_layout_of_huggingface_hub(pull, hub, files, tmp_path):
    commit = hub.publish(files | {"pytorch_model.bin": b"not needed"})
    storage = tmp_path / "hub" / "models--org--tiny"

    folder = pull()

    assert folder == storage / "snapshots" / commit
    assert contents_of(folder) == files
    assert (storage / "refs" / "main").read_text() == commit
    for name, contents in files.items():
        assert (folder / name).readlink() == Path("../../blobs") / etag_of(contents)


def test_a_cached_commit_needs_no_request(pull, hub):
    folder = pull()
    hub.requests.clear()

    assert pull(f"{REPO}@{folder.name}") == folder
    assert pull(env={"HF_HUB_OFFLINE": "1"}) == folder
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
    changed = files | {"generation_config.json": b"{}"}
    hub.publish(changed)

    assert contents_of(pull()) == changed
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
    assert "HF_HUB_OFFLINE" in sheaf("pull", REPO, status=1, env={"HF_HUB_OFFLINE": "1"}).stderr
    assert hub.requests == []


def test_an_etag_cannot_name_a_file_outside_the_cache(sheaf, hub):
    hub.weights_etag = "../../outside"
    assert "no valid ETag" in sheaf("pull", REPO, status=1).stderr
    assert hub.downloads == []


def test_a_broken_connection_is_taken_up_again(pull, hub, files):
    hub.bytes_per_reply = 100_000
    assert contents_of(pull()) == files


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_failed_download_continues_next_time(sheaf, pull, hub, files, tmp_path, honours_ranges):
    hub.cut_at = 1000
    assert f"downloading {WEIGHTS}" in sheaf("pull", REPO, status=1).stderr
    assert list(tmp_path.rglob(WEIGHTS)) == []

    hub.cut_at = None
    hub.honours_ranges = honours_ranges
    hub.downloads.clear()
    assert contents_of(pull()) == files
    assert hub.downloads[0]["Range"] == "bytes=1000-"


def test_a_file_of_another_size_is_not_kept(sheaf, hub, files, tmp_path):
    hub.blobs[etag_of(files[WEIGHTS])] += b"more"
    assert "another size" in sheaf("pull", REPO, status=1).stderr
    assert list(tmp_path.rglob(WEIGHTS)) == []


def test_a_damaged_partial_file_is_not_kept(sheaf, pull, hub, files, tmp_path):
    blobs = tmp_path / "hub" / "models--org--tiny" / "blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{etag_of(files[WEIGHTS])}.incomplete").write_bytes(files[WEIGHTS][:9000] + bytes(99))

    assert "SHA-256" in sheaf("pull", REPO, status=1).stderr
    assert contents_of(pull()) == files


def test_a_failed_update_leaves_the_old_commit_in_use(sheaf, pull, hub, files, tiny_small_model):
    old = pull()
    moved = hub.publish({name: (tiny_small_model / name).read_bytes() for name in files})
    hub.faults[WEIGHTS] = [404]
    assert "is missing" in sheaf("pull", REPO, status=2).stderr
    assert pull(env={"HF_HUB_OFFLINE": "1"}) == old

    assert pull().name == moved
    assert pull(env={"HF_HUB_OFFLINE": "1"}).name == moved


def test_an_optional_file_is_never_left_out_in_silence(sheaf, pull, hub):
    name = "generation_config.json"
    path = pull() / name
    path.unlink()
    job = ["run", "--model", REPO, "--prompt", "Hello", "--max-tokens", 1]
    assert sheaf(*job, env={"HF_HUB_OFFLINE": "1"}).stderr.count(f"{name} is not cached") == 1

    hub.faults[name] = [401] * 99
    assert f"{name} is not cached" in sheaf(*job).stderr

    hub.faults[name] = [429] * 4
    assert "HTTP 429" in sheaf(*job, status=1).stderr
    sheaf(*job)
    assert path.exists()


def test_another_architecture_is_refused_before_its_weights_download(sheaf, hub, files):
    hub.publish(files | {"config.json": b'{"model_type": "mamba"}'})
    assert '"mamba"' in sheaf("check", "--model", REPO, "--prompt", "a", status=2).stderr
    assert hub.downloads == []


def test_an_adapter_is_refused_before_the_weights_download(sheaf, hub, files):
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


def test_the_real_gpt2_arrives_whole(gpt2):
    with safetensors.safe_open(gpt2 / WEIGHTS, "numpy") as weights:
        assert weights.get_slice("wte.weight").get_shape() == [50257, 768]
