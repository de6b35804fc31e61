"""Reading the folders that earlier releases wrote, which tests/fixtures/formats keeps."""

import json

from files import ROOT

FORMATS = ROOT / "tests" / "fixtures" / "formats"
JOB = FORMATS / "job.cfg"


def results_of(kept):
    return [json.loads(line) for line in (kept / "results.jsonl").read_bytes().splitlines()]


def digest_in(kept):
    return json.loads((kept / "finished" / "status.json").read_text())["digest"]


def check_results(found, expected):
    """An export may have gained fields."""
    pairs = zip(found, expected, strict=True)
    assert [{key: result[key] for key in old} for result, old in pairs] == expected


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
