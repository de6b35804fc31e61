"""CTranslate2's generator, as one replica on all cores or as one replica a core."""

import json
import math
import os
import sys
from pathlib import Path

# The package imports these for its converters, where they are installed. A deployment has neither.
sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]

import ctranslate2  # noqa: E402
from peer import Load, Request, Tokens, serve  # noqa: E402


def decoding_options(point: dict[str, float]) -> dict[str, float]:
    if point.get("temperature", 0) == 0:
        return {"beam_size": int(point.get("num_beams", 1))}
    return {
        "sampling_topk": 0,
        "sampling_topp": point["top_p"],
        "sampling_temperature": point["temperature"],
    }


class CTranslate2:
    version = ctranslate2.__version__

    def __init__(self, load: Load) -> None:
        if load.is_tuned and "avx512bw" in Path("/proc/cpuinfo").read_text():
            os.environ["CT2_FORCE_CPU_ISA"] = "AVX512"  # its own kernels otherwise stop at AVX2

        self.load = load
        self.words = json.loads(Path(load.model, "vocabulary.json").read_text(encoding="utf-8"))
        self.make_generator(1)

    def make_generator(self, replicas: int) -> None:
        self.replicas = replicas
        tuning = {"inter_threads": replicas, "intra_threads": self.load.threads // replicas}
        options = self.load.options | (tuning if self.load.is_tuned else {})
        self.generator = ctranslate2.Generator(self.load.model, **options)

    def prepare(self, request: Request) -> None:
        """Only a new generator has forgotten the last static prompt."""
        del self.generator
        self.make_generator(self.load.threads if request.options["replicas"] else 1)

    def generate(self, request: Request) -> list[Tokens]:
        prefix = [self.words[token] for token in request.prefix]
        prompts = [[self.words[token] for token in ids[len(prefix) :]] for ids in request.prompts]
        # The settings hold for a whole call, so a sweep keeps the replicas busy with its points.
        share = math.ceil(len(prompts) * len(request.points) / self.replicas)

        pending = [
            self.generator.generate_batch(
                prompts,
                static_prompt=prefix or None,
                max_batch_size=min(share, request.options["batch"]),
                max_length=request.new_tokens,
                min_length=request.new_tokens,
                include_prompt_in_result=False,
                asynchronous=True,
                **decoding_options(point),
            )
            for point in request.points
        ]
        by_prompt = zip(*pending, strict=True)
        return [each.result().sequences_ids[0] for results in by_prompt for each in results]


if __name__ == "__main__":
    serve(CTranslate2)
