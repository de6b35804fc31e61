"""transformers' `generate`, with shared prefixes computed once and a sweep as one batch."""

from typing import Any

import torch
import transformers
from peer import Load, Request, Tokens, serve

VERSION = f"{transformers.__version__}, torch {torch.__version__}"


class SweepWarper:
    """Gives each row its point's temperature and top-p. The rows go through the points in turn."""

    def __init__(self, points: list[dict[str, float]]) -> None:
        self.warpers = [
            transformers.LogitsProcessorList(
                [
                    transformers.TemperatureLogitsWarper(point["temperature"]),
                    transformers.TopPLogitsWarper(point["top_p"]),
                ]
            )
            for point in points
        ]

    def __call__(self, ids: Any, scores: Any) -> Any:
        for index, warper in enumerate(self.warpers):
            rows = slice(index, None, len(self.warpers))
            scores[rows] = warper(ids[rows], scores[rows])
        return scores


def decoding_options(request: Request) -> dict[str, object]:
    if not request.is_sampled:
        return {"do_sample": False, "num_beams": request.beams}
    if len(request.points) == 1:
        return {"do_sample": True, "top_k": 0, **request.points[0]}
    return {"do_sample": True, "top_k": 0, "logits_processor": [SweepWarper(request.points)]}


def continue_rows(model: Any, request: Request, rows: Any, **options: object) -> list[Tokens]:
    output = model.generate(
        rows,
        attention_mask=torch.ones_like(rows),
        max_new_tokens=request.new_tokens,
        pad_token_id=0,
        **decoding_options(request),
        **options,
    )
    return list(output[:, rows.shape[1] :].tolist())


class PlainTransformers:
    """One call with all of the prompts, at the checkpoint's own precision."""

    version = VERSION

    def __init__(self, load: Load) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(load.model)
        self.model.generation_config.eos_token_id = None

    def prepare(self, request: Request) -> None:
        pass

    def generate(self, request: Request) -> list[Tokens]:
        return continue_rows(self.model, request, torch.tensor(request.prompts))


class Transformers:
    version = VERSION

    def __init__(self, load: Load) -> None:
        torch.set_num_threads(load.threads)
        torch.set_grad_enabled(False)

        config = transformers.AutoConfig.from_pretrained(load.model)
        if config.model_type == "gpt2":
            config.activation_function = "gelu_pytorch_tanh"  # the same function, in one kernel
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            load.model, config=config, dtype=load.options["dtype"]
        )
        self.model.generation_config.eos_token_id = None

    def prepare(self, request: Request) -> None:
        pass

    def prefill(self, prompts: list[Tokens]) -> Any:
        return self.model(torch.tensor(prompts), logits_to_keep=1).past_key_values

    def make_cache(self, request: Request, rows: int, shared: Any) -> Any:
        """An empty cache, or one in which each of `shared`'s rows is repeated to fill `rows`."""
        if request.options["cache"] == "static":
            length = len(request.prompts[0]) + request.new_tokens
            cache = transformers.StaticCache(config=self.model.config, max_cache_len=length)
        else:
            cache = transformers.DynamicCache(config=self.model.config)

        for index, layer in enumerate(shared.layers if shared is not None else []):
            copies = rows // len(layer.keys)
            keys, values = (
                part.repeat_interleave(copies, 0) for part in (layer.keys, layer.values)
            )
            cache.update(keys, values, index)
        return cache

    def generate_batch(self, request: Request, prompts: list[Tokens], shared: Any) -> list[Tokens]:
        if len(request.points) > 1:
            shared = self.prefill([ids[:-1] for ids in prompts])

        rows = torch.tensor(prompts).repeat_interleave(len(request.points), 0)
        cache = self.make_cache(request, len(rows), shared)
        return continue_rows(self.model, request, rows, past_key_values=cache)

    def generate(self, request: Request) -> list[Tokens]:
        batch = request.options["batch"] // len(request.points) // request.beams
        outputs = []
        with torch.inference_mode():
            shared = self.prefill([request.prefix]) if request.prefix else None
            for first in range(0, len(request.prompts), batch):
                prompts = request.prompts[first : first + batch]
                outputs += self.generate_batch(request, prompts, shared)
        return outputs


if __name__ == "__main__":
    serve(lambda load: Transformers(load) if load.is_tuned else PlainTransformers(load))
