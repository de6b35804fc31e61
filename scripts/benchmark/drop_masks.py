"""drop_masks.py MODEL COPY

Copies a model without the causal masks in GPT-2's file, which llama.cpp's converter refuses.
"""

import shutil
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file


def main() -> None:
    model, copy = map(Path, sys.argv[1:])
    shutil.copytree(model, copy, ignore=shutil.ignore_patterns("*.safetensors"))
    for path in model.glob("*.safetensors"):
        tensors = load_file(path)
        kept = {name: tensors[name] for name in tensors if not name.endswith(".attn.bias")}
        save_file(kept, copy / path.name)


if __name__ == "__main__":
    main()
