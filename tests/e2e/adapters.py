"""The tiny adapters of scripts/fixtures/tiny_adapters.py, and what PEFT computes with them."""

import json
import shutil

import numpy as np
from chat_models import edit_json
from files import FIXTURES, MODELS

ADAPTERS = FIXTURES / "adapters"
REFERENCES = json.loads((ADAPTERS / "references.json").read_text())
CASES = REFERENCES["adapters"]
LLAMA = MODELS / "tiny-llama"
CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"


def copy_adapter(name, folder, **changes):
    shutil.copytree(ADAPTERS / name, folder)
    edit_json(folder / CONFIG, **changes)
    return folder


def scoring_row(name, adapter=None):
    settings = {"adapter": str(adapter or ADAPTERS / name)}
    return {"id": name, "prompt_token_ids": CASES[name]["ids"], "settings": settings}


def score(sheaf, model, rows, out, *flags):
    return sheaf.run_rows(model, rows, out, "--max-tokens", 0, "--prompt-logprobs", *flags)


def errors_of(result, name=None):
    expected = CASES[name or result["id"]]["logprobs"]
    return np.abs(np.array(result["prompt_logprobs"][1:]) - expected)
