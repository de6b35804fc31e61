"""OpenVINO GenAI's continuous batching, with its prefix cache where prompts share tokens."""

import math
from typing import Any

import numpy as np
import openvino
import openvino_genai as genai
from peer import Load, Request, Tokens, serve


def make_config(point: dict[str, float], new_tokens: int, seed: int = 0) -> Any:
    config = genai.GenerationConfig(max_new_tokens=new_tokens, ignore_eos=True, rng_seed=seed)
    config.num_beams = int(point.get("num_beams", 1))
    if point.get("temperature", 0) > 0:
        config.do_sample = True
        config.temperature = point["temperature"]
        config.top_p = point["top_p"]
        config.top_k = 0
    return config


def shared_parts(request: Request) -> list[Tokens]:
    if len(request.points) > 1:
        return request.prompts
    return [request.prefix] if request.prefix else []


class OpenVino:
    version = genai.__version__

    def __init__(self, load: Load) -> None:
        self.load = load
        self.make_pipeline(caches_prefixes=False)

    def make_pipeline(self, caches_prefixes: bool) -> None:
        scheduler = genai.SchedulerConfig()
        properties = {}
        if self.load.is_tuned:
            properties = {"INFERENCE_NUM_THREADS": self.load.threads, **self.load.options}
            scheduler.cache_size = math.ceil(self.load.cache_bytes / 2**30)
            scheduler.max_num_batched_tokens = properties.pop("batched_tokens")
            scheduler.enable_prefix_caching = caches_prefixes
        self.pipeline = genai.ContinuousBatchingPipeline(
            self.load.model, scheduler, "CPU", properties
        )
        self.caches_prefixes = caches_prefixes
        # The first step packs the weights.
        self.run([[0]], [make_config({}, 2)])

    def prepare(self, request: Request) -> None:
        """Only a new pipeline has forgotten its prefixes."""
        if self.caches_prefixes or shared_parts(request):
            del self.pipeline
            self.make_pipeline(caches_prefixes=bool(shared_parts(request)))

    def run(self, prompts: list[Tokens], configs: list[Any]) -> list[Tokens]:
        tensors = [openvino.Tensor(np.array([ids], np.int64)) for ids in prompts]
        return [result.m_generation_ids[0] for result in self.pipeline.generate(tensors, configs)]

    def generate(self, request: Request) -> list[Tokens]:
        # A request finds only what was cached before it arrived.
        if shared := shared_parts(request):
            self.run(shared, [make_config({}, 1)] * len(shared))

        points = request.points * len(request.prompts)
        return self.run(
            [ids for ids in request.prompts for _ in request.points],
            [make_config(point, request.new_tokens, seed) for seed, point in enumerate(points)],
        )


if __name__ == "__main__":
    serve(OpenVino)
