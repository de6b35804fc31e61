"""sheaf verify computes results again, and tells a mismatch from another numerics class."""

import shutil

import pytest
from files import write_rows
from stores import opened, with_new_checksum, xxh3_64

ROWS = [
    {"prompt": "The quick brown fox"},
    {"prompt": "a", "settings": {"seed": 4, "n": 3}},
    {"prompt": "It was late", "settings": {"num_beams": 3, "n": 2}},
    {"prompt": "It was late", "continuation": " at night"},
    {"prompt": "", "settings": {"top_p": 2}},
]


@pytest.fixture
def job(sheaf, tiny_model, tmp_path):
    """A finished job of seven results and one failure, on a model of its own."""
    shutil.copytree(tiny_model, tmp_path / "model")
    prompts = tmp_path / "prompts.jsonl"
    write_rows(prompts, ROWS)
    flags = ["--max-tokens", 20, "--logprobs", 1, "--out", tmp_path / "job"]
    sheaf("run", "--model", tmp_path / "model", "--prompts", prompts, *flags, status=3)
    return tmp_path / "job"


def test_a_sound_job_is_verified(sheaf, job):
    assert "verified: 7 of 8" in sheaf("verify", job, "--max-batch", 1).stderr
    assert "verified: 3 of 8" in sheaf("verify", job, "--sample", 3).stderr


def test_a_model_that_has_moved_is_named(sheaf, job, tiny_model, tiny_small_model):
    shutil.rmtree(job.parent / "model")
    assert "no such folder" in sheaf("verify", job, status=2).stderr
    assert "fingerprint" in sheaf("verify", job, "--model", tiny_small_model, status=2).stderr
    sheaf("verify", job, "--model", tiny_model)


def test_a_changed_result_is_a_mismatch(sheaf, job):
    """Its checksum holds, as it would had a worker computed it wrongly."""
    text = max(sheaf.export(job)[0]["text"].split("\ufffd"), key=len).encode()
    with opened(job) as database:
        query = "SELECT record, item, hash FROM results WHERE row = 0"
        record, item, result_hash = database.execute(query).fetchone()
        seed = item ^ xxh3_64(result_hash)
        changed = with_new_checksum(record.replace(text, text.swapcase()), seed)
        assert changed != record
        database.execute("UPDATE results SET record = ? WHERE row = 0", (changed,))

    said = sheaf("verify", job, status=1).stderr
    assert 'row "0", point default, sample 0' in said
    assert "mismatch" in said


def test_another_numerics_version_is_no_mismatch(sheaf, job):
    version_1, version_99 = b"\x12\x03f32\x18\x01", b"\x12\x03f32\x18\x63"
    with opened(job) as database:
        (record,) = database.execute("SELECT record FROM header").fetchone()
        assert version_1 in record
        changed = with_new_checksum(record.replace(version_1, version_99))
        database.execute("UPDATE header SET record = ?", (changed,))

    said = sheaf("verify", job, status=2).stderr
    assert "another numerics class" in said
    assert "mismatch" not in said
