"""Choosing a GGUF model in a repository by its tag."""

import shutil
from pathlib import Path

import pytest
from files import MODELS
from gguf_files import converted_files
from mock_hub import LISTING, OLD_NAME, REPO
from test_gguf import generate, refusal
from test_pull import AT_ONCE, OFFLINE


@pytest.fixture
def files():
    """The hub's repository."""
    others = ["tiny-Q4_K_S.gguf", "tiny-UD-Q4_K_M.gguf", "mmproj-F16.gguf", "README.md"]
    return (
        converted_files("llama", "tiny-Q4_K_M")
        | converted_files("llama-split", "F16/tiny-F16")
        | {name: name.encode() for name in others}
    )


def cached_files(folder):
    snapshot = next(folder.glob("hub/*/snapshots/*"))
    return sorted(str(path.relative_to(snapshot)) for path in snapshot.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "stem"),
    [(f"{REPO}:q4_k_m", "tiny-Q4_K_M"), (f"{OLD_NAME}:F16@main", "F16/tiny-F16")],
)
def test_a_tag_downloads_its_model_alone(sheaf, hub, files, name, stem, tmp_path):
    hub.faults[LISTING] = [(503, AT_ONCE)]
    chosen = sorted(file for file in files if file.startswith(stem))

    path = Path(sheaf("pull", name).stdout.strip())
    assert path.read_bytes() == files[chosen[0]]
    assert cached_files(tmp_path) == chosen

    hub.requests.clear()
    assert generate(sheaf, name) == generate(sheaf, MODELS / "tiny-llama")
    assert hub.requests == []


def test_an_address_stands_for_its_name(sheaf, hub):
    site = f"https://huggingface.co/{REPO}"
    path = sheaf("pull", f"hf.co/{REPO}:q4_k_m").stdout
    assert path.endswith("/tiny-Q4_K_M.gguf\n")

    commit = Path(path).parent.name
    assert sheaf("pull", f"{site}/blob/{commit}/tiny-Q4_K_M.gguf").stdout == path
    sheaf("tokenize", "--model", f"hf://{REPO}/tiny-Q4_K_M.gguf", input="a")
    link = f"{site}/resolve/main/F16/tiny-F16-00001-of-00003.gguf?download=true"
    assert generate(sheaf, link) == generate(sheaf, MODELS / "tiny-llama")

    assert "put a colon and one of" in refusal(sheaf, f"{site}/tree/main")
    assert "not that of a repository" in refusal(sheaf, f"{site}/blob/main/README.md")


def test_a_cache_that_another_tool_filled_works_offline(sheaf, hub, tmp_path):
    sheaf("tokenize", "--model", f"{REPO}:Q4_K_M", input="a")
    shutil.rmtree(next(tmp_path.glob("hub/*/.listings")))
    assert generate(sheaf, f"{REPO}:Q4_K_M", env=OFFLINE) == generate(sheaf, MODELS / "tiny-llama")


def test_a_job_stays_on_its_commit(sheaf, hub, tmp_path):
    generate(sheaf, f"{REPO}:Q4_K_M", "--out", tmp_path / "job")
    newer = converted_files("qwen3", "newer-Q4_K_M")
    hub.publish(newer)
    assert sheaf("pull", f"{REPO}:Q4_K_M").stdout.endswith("/newer-Q4_K_M.gguf\n")
    assert "verified: 1 of 1" in sheaf("verify", tmp_path / "job").stderr


@pytest.mark.parametrize(
    ("tag", "config", "cause"),
    [
        ("", None, "put a colon and one of"),
        ("", b'{"model_type": "llama"}', "put a colon and one of"),
        (":Q4_K", None, 'no GGUF model "Q4_K"; choose one of'),
        (":tiny", None, 'several GGUF models with "tiny"; choose one of'),
    ],
)
def test_without_a_fitting_tag_the_choices_are_listed(sheaf, hub, files, tag, config, cause):
    hub.publish(files | ({"config.json": config} if config else {}))
    assert refusal(sheaf, REPO + tag).endswith(f"{cause} Q4_K_M, F16, Q4_K_S, UD-Q4_K_M\n")
    assert hub.downloads == []
