"""llama.cpp through its batch API: many sequences a step, and prefixes shared by sequence copy.

Its server samples on one core. Here its samplers run on all of them.
"""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import llama_cpp as llama
import numpy as np
from peer import Load, Request, Tokens, serve

CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])

# A token, its position and its sequence.
Row = tuple[int, int, int]


def make_sampler(point: dict[str, float], seed: int) -> Any:
    if point["temperature"] == 0:
        return llama.llama_sampler_init_greedy()

    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_temp(point["temperature"]))
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_top_p(point["top_p"], 1))
    llama.llama_sampler_chain_add(chain, llama.llama_sampler_init_dist(seed))
    return chain


class LlamaCpp:
    version = f"of llama-cpp-python {llama.__version__}"

    def __init__(self, load: Load) -> None:
        llama.llama_backend_init()
        defaults = llama.llama_model_default_params()
        self.model = llama.llama_model_load_from_file(load.model.encode(), defaults)
        vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))
        self.blank = np.zeros(vocabulary, CANDIDATE)
        self.blank["id"] = np.arange(vocabulary)
        self.threads = load.threads
        self.pool = ThreadPoolExecutor(load.threads)
        self.context: Any = None

    def prepare(self, request: Request) -> None:
        options = request.options
        prompts = min(len(request.prompts), options["batch"] // len(request.points))
        sequences = prompts * len(request.points)
        own_tokens = len(request.prompts[0]) - request.prefix_tokens

        params = llama.llama_context_default_params()
        params.n_seq_max = sequences
        params.kv_unified = options.get("unified", params.kv_unified)
        if params.kv_unified:
            params.n_ctx = request.prefix_tokens + prompts * own_tokens
            params.n_ctx += sequences * request.new_tokens
        else:
            params.n_ctx = sequences * (len(request.prompts[0]) + request.new_tokens)
        params.n_batch = params.n_ctx  # only bounds a call, which it splits into passes of n_ubatch
        params.n_threads = params.n_threads_batch = self.threads
        if "flash" in options:
            params.flash_attn_type = int(options["flash"])

        llama.llama_free(self.context)
        self.context = llama.llama_init_from_model(self.model, params)
        self.memory = llama.llama_get_memory(self.context)
        self.batch_prompts = prompts

    def decode(self, rows: list[Row], wanted: range) -> list[Any]:
        """Returns the logits of the wanted rows, which last until the next call."""
        batch = llama.llama_batch_init(len(rows), 0, 1)
        batch.n_tokens = len(rows)
        for index, (token, position, sequence) in enumerate(rows):
            batch.token[index] = token
            batch.pos[index] = position
            batch.n_seq_id[index] = 1
            batch.seq_id[index][0] = sequence
            batch.logits[index] = index in wanted

        status = llama.llama_decode(self.context, batch)
        assert status == 0, f"llama_decode returned {status}"
        llama.llama_batch_free(batch)
        return [llama.llama_get_logits_ith(self.context, index) for index in wanted]

    def sample(self, sampler: Any, logits: Any) -> int:
        candidates = self.blank.view(np.int32).copy().view(CANDIDATE)
        candidates["logit"] = np.ctypeslib.as_array(logits, candidates.shape)
        data = candidates.ctypes.data_as(llama.llama_token_data_p)
        array = llama.llama_token_data_array(data, len(candidates), -1, False)
        llama.llama_sampler_apply(sampler, ctypes.byref(array))
        return int(candidates["id"][array.selected])

    def prefill(self, request: Request, prompts: list[Tokens]) -> list[Any]:
        """Sequence 0 holds the prefix. Returns the first logits of every sequence."""
        start, copies = request.prefix_tokens, len(request.points)
        leaders = range(0, len(prompts) * copies, copies)
        for leader in leaders[1:] if start else []:
            llama.llama_memory_seq_cp(self.memory, 0, leader, -1, -1)

        rows = [
            (ids[position], position, leader)
            for leader, ids in zip(leaders, prompts, strict=True)
            for position in range(start, len(ids))
        ]
        length = len(rows) // len(prompts)
        logits = self.decode(rows, range(length - 1, len(rows), length))

        for leader in leaders:
            for follower in range(leader + 1, leader + copies):
                llama.llama_memory_seq_cp(self.memory, leader, follower, -1, -1)
        return [each for each in logits for _ in range(copies)]

    def generate_batch(self, request: Request, prompts: list[Tokens]) -> list[Tokens]:
        points = request.points * len(prompts)
        samplers = [make_sampler(point, seed) for seed, point in enumerate(points)]
        steps = [list(self.pool.map(self.sample, samplers, self.prefill(request, prompts)))]

        first = len(prompts[0])
        for position in range(first, first + request.new_tokens - 1):
            rows = [(token, position, sequence) for sequence, token in enumerate(steps[-1])]
            logits = self.decode(rows, range(len(rows)))
            steps.append(list(self.pool.map(self.sample, samplers, logits)))

        for sequence, sampler in enumerate(samplers):
            llama.llama_sampler_free(sampler)
            kept = request.prefix_tokens if sequence == 0 else 0
            llama.llama_memory_seq_rm(self.memory, sequence, kept, -1)
        return [list(tokens) for tokens in zip(*steps, strict=True)]

    def generate(self, request: Request) -> list[Tokens]:
        if request.prefix:
            rows = [(token, position, 0) for position, token in enumerate(request.prefix)]
            self.decode(rows, range(0))

        outputs = []
        for first in range(0, len(request.prompts), self.batch_prompts):
            prompts = request.prompts[first : first + self.batch_prompts]
            outputs += self.generate_batch(request, prompts)
        return outputs


if __name__ == "__main__":
    serve(LlamaCpp)
