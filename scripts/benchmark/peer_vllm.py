"""vLLM's offline engine on the CPU, in one process, with its prefix cache."""

from dataclasses import replace
from typing import Any

import vllm
from peer import Load, Request, Tokens, serve
from vllm.sampling_params import BeamSearchParams


class Vllm:
    version = vllm.__version__

    def __init__(self, load: Load) -> None:
        self.engine = vllm.LLM(
            load.model,
            distributed_executor_backend="uni",
            max_model_len=load.longest_tokens,
            kv_cache_memory_bytes=load.cache_bytes,  # by default it takes nearly all memory
            **load.options,
        )

    def prepare(self, request: Request) -> None:
        """It compiles parts of its sampler when they are first used."""
        short_prompts = [ids[:4] for ids in request.prompts[:2]]
        self.generate(replace(request, prompts=short_prompts, new_tokens=2))
        self.engine.reset_prefix_cache()

    def search_beams(self, request: Request, prompts: list[Any]) -> list[Tokens]:
        settings = BeamSearchParams(request.beams, request.new_tokens, ignore_eos=True)
        return [
            found.sequences[0].tokens[len(request.prompts[0]) :]
            for found in self.engine.beam_search(prompts, settings)
        ]

    def generate(self, request: Request) -> list[Tokens]:
        prompts = [{"prompt_token_ids": ids} for ids in request.prompts for _ in request.points]
        if request.beams > 1:
            return self.search_beams(request, prompts)

        settings = [
            vllm.SamplingParams(
                max_tokens=request.new_tokens, ignore_eos=True, detokenize=False, **point
            )
            for point in request.points * len(request.prompts)
        ]
        results = self.engine.generate(prompts, settings, use_tqdm=False)
        return [list(result.outputs[0].token_ids) for result in results]


if __name__ == "__main__":
    serve(Vllm)
