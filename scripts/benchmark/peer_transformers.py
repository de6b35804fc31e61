"""Times transformers on the request that arrives as JSON on standard input."""

import json
import sys
import time
from typing import Any

STARTED = time.perf_counter()

import torch  # noqa: E402
from transformers import AutoModelForCausalLM  # noqa: E402


def options_for(settings: dict[str, float]) -> dict[str, object]:
    if settings.get("temperature", 0) > 0:
        return {"do_sample": True, "top_k": 0, **settings}
    return {"do_sample": False, "num_beams": settings.get("num_beams", 1)}


def generate(
    model: Any, prompts: list[list[int]], settings: dict[str, float], request: dict[str, Any]
) -> int:
    longest = max(map(len, prompts))
    padded = [[0] * (longest - len(ids)) + ids for ids in prompts]
    mask = [[0] * (longest - len(ids)) + [1] * len(ids) for ids in prompts]

    output = model.generate(
        torch.tensor(padded),
        attention_mask=torch.tensor(mask),
        max_new_tokens=request["new_tokens"],
        pad_token_id=0,
        cache_implementation=request["cache"],
        **options_for(settings),
    )
    return int(output[:, longest:].numel())


def main() -> None:
    request = json.load(sys.stdin)
    torch.set_num_threads(request["threads"])
    model = AutoModelForCausalLM.from_pretrained(request["model"], dtype=torch.float32).eval()
    model.generation_config.eos_token_id = None

    loaded = time.perf_counter()
    prompts, batch = request["prompts"], request["batch"]
    with torch.inference_mode():
        tokens = sum(
            generate(model, prompts[first : first + batch], settings, request)
            for settings in request["points"]
            for first in range(0, len(prompts), batch)
        )

    seconds = time.perf_counter() - loaded
    print(json.dumps({"tokens": tokens, "seconds": seconds, "start_up_seconds": loaded - STARTED}))


if __name__ == "__main__":
    main()
