"""The least that a workload asks of a machine, and the least time in which one could do it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import Trial, is_narrow, read_config


@dataclass(frozen=True)
class Experts:
    """Those that a router chooses among. A model without any has no layers of them."""

    layers: int = 0
    count: int = 1  # in a layer
    chosen: int = 1
    weights_each: int = 0
    dense_weights: int = 0  # of a layer's router and shared expert

    @staticmethod
    def of(config: dict[str, Any]) -> "Experts":
        keys = ("num_local_experts", "num_experts", "n_routed_experts")
        count = max(config.get(key) or 0 for key in keys)
        if count == 0:
            return Experts()

        layers = sum(
            (layer + 1) % config.get("decoder_sparse_step", 1) == 0
            and layer not in (config.get("mlp_only_layers") or [])
            for layer in range(config.get("first_k_dense_replace", 0), config["num_hidden_layers"])
        )
        width = config["hidden_size"]
        inner = config.get("moe_intermediate_size") or config["intermediate_size"]
        shared = config.get("shared_expert_intermediate_size") or (
            inner * config.get("n_shared_experts", 0)
        )
        dense_weights = width * (count + 3 * shared)
        return Experts(
            layers, count, config["num_experts_per_tok"], 3 * width * inner, dense_weights
        )

    def further_weights(self, rows: float) -> int:
        """What a pass reads beyond one row's experts, if its rows choose evenly and at random."""
        in_use: float = self.count * (1 - (1 - self.chosen / self.count) ** rows)
        return round(self.layers * (in_use - self.chosen) * self.weights_each)


@dataclass(frozen=True)
class Recurrence:
    """The layers that keep a state in place of keys and values. It is float32 at any precision."""

    layers: int = 0
    weights: int = 0  # of all those layers, as are the next two
    state_bytes: int = 0
    operations: int = 0  # on the state, for each token

    @staticmethod
    def of(config: dict[str, Any]) -> "Recurrence":
        if "conv_L_cache" in config:
            return Recurrence.of_short_convolutions(config)
        return Recurrence.of_delta_nets(config) if "linear_key_head_dim" in config else Recurrence()

    @staticmethod
    def of_short_convolutions(config: dict[str, Any]) -> "Recurrence":
        width, taps = config["hidden_size"], config["conv_L_cache"]
        if config.get("layer_types"):
            layers = config["layer_types"].count("conv")
        else:
            layers = config["num_hidden_layers"] - len(config["full_attn_idxs"])
        channels = layers * width
        return Recurrence(
            layers, channels * 4 * width, channels * (taps - 1) * 4, channels * 2 * taps
        )

    @staticmethod
    def of_delta_nets(config: dict[str, Any]) -> "Recurrence":
        """Each entry of a head's state is decayed, updated, and multiplied by a key and a query."""
        layers = config["num_hidden_layers"]
        if config.get("layer_types"):
            layers = config["layer_types"].count("linear_attention")
        else:
            layers -= layers // config.get("full_attention_interval", 4)

        heads, taps = config["linear_num_value_heads"], config["linear_conv_kernel_dim"]
        values = heads * config["linear_value_head_dim"]
        channels = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + values
        entries = values * config["linear_key_head_dim"]
        return Recurrence(
            layers,
            weights=layers * config["hidden_size"] * (channels + 2 * values + 2 * heads),
            state_bytes=layers * 4 * (entries + (taps - 1) * channels),
            operations=layers * (7 * entries + 2 * taps * channels),
        )


def inner_width(config: dict[str, Any]) -> int:
    """Of a dense MLP. LFM2 usually states that of an MLP without a gate."""
    width: int = config.get("block_ff_dim") or config.get("intermediate_size", 0)
    if config["model_type"] != "lfm2" or not config.get("block_auto_adjust_ff_dim", True):
        return width
    multiple: int = config.get("block_multiple_of", 256)
    scaled = int(2 * width // 3 * (config.get("block_ffn_dim_multiplier") or 1))
    return math.ceil(scaled / multiple) * multiple


@dataclass(frozen=True)
class ModelCost:
    """What a token meets: every token the layers, a generated one also the head."""

    layer_weights: int
    head_weights: int
    attention_operations: int  # for each position that it attends to
    cache_elements: int  # of its keys and values
    experts: Experts
    recurrence: Recurrence

    @staticmethod
    def of(model: Path) -> "ModelCost":
        config = read_config(model)
        if config["model_type"] == "gpt2":
            width, layers = config["n_embd"], config["n_layer"]
            query_width = key_width = width
            feed_forward = 2 * width * (config.get("n_inner") or 4 * width)
        else:
            width, layers = config["hidden_size"], config["num_hidden_layers"]
            heads = config["num_attention_heads"]
            head_size = config.get("head_dim") or width // heads
            query_width = heads * head_size
            key_width = config.get("num_key_value_heads", heads) * head_size
            feed_forward = 3 * width * inner_width(config)

        experts = Experts.of(config)
        mixture = experts.chosen * experts.weights_each + experts.dense_weights
        mlp_weights = experts.layers * mixture + (layers - experts.layers) * feed_forward

        recurrence = Recurrence.of(config)
        attending = layers - recurrence.layers
        gate_width = query_width if "linear_key_head_dim" in config else 0
        attention_weights = attending * width * (2 * (query_width + key_width) + gate_width)
        return ModelCost(
            layer_weights=attention_weights + recurrence.weights + mlp_weights,
            head_weights=config["vocab_size"] * width,
            attention_operations=attending * 4 * query_width,
            cache_elements=attending * 2 * key_width,
            experts=experts,
            recurrence=recurrence,
        )

    def weights_read(self, rows: float) -> int:
        """By one pass of so many rows."""
        return self.layer_weights + self.head_weights + self.experts.further_weights(rows)

    @property
    def weights(self) -> int:
        return self.weights_read(math.inf)


@dataclass(frozen=True)
class Ceilings:
    flops_per_second: float
    integer_operations_per_second: float
    integer_unit: str
    bytes_per_second: float


@dataclass(frozen=True)
class Phase:
    product_operations: int
    attention_operations: int
    weights_read: int
    cache_elements_moved: int
    state_operations: int = 0
    state_bytes_moved: int = 0


def prefix_lengths(prompts: list[list[int]]) -> list[int]:
    """The length of each distinct prefix of the prompts."""
    tree: dict[tuple[int, int], int] = {}  # from a prefix's number and a token to the longer one's
    lengths = [0]
    for ids in prompts:
        prefix = 0
        for token in ids:
            if (prefix, token) not in tree:
                tree[prefix, token] = len(lengths)
                lengths.append(lengths[prefix] + 1)
            prefix = tree[prefix, token]
    return lengths[1:]


def all_prompts(trial: Trial) -> list[list[int]]:
    """Guidance adds a negative prompt for each, which is its last token."""
    is_guided = "guidance_scale" in trial.workload.points[0]
    return trial.prompts + [ids[-1:] for ids in trial.prompts if is_guided]


def prefill_phase(trial: Trial, cost: ModelCost) -> Phase:
    """One pass, which reads the weights once and writes the cache."""
    prompts = all_prompts(trial)
    lengths = prefix_lengths(prompts)
    return Phase(
        2 * (len(lengths) * cost.layer_weights + len(prompts) * cost.head_weights),
        sum(lengths) * cost.attention_operations,
        cost.weights_read(len(lengths)),
        len(lengths) * cost.cache_elements,
        len(lengths) * cost.recurrence.operations,
        len(prompts) * cost.recurrence.state_bytes,
    )


def decoding_phase(trial: Trial, cost: ModelCost) -> Phase:
    """Each step reads the weights and the cache once, and reads and writes each state.

    A last token is never run.
    """
    workload, prompts = trial.workload, all_prompts(trial)
    steps = workload.new_tokens - 1
    own_positions = steps * (steps + 1) // 2  # that one sequence attends to, over all steps
    results = len(prompts) * len(workload.points)
    sequences_a_prompt = len(workload.points) * workload.beams

    attended = sequences_a_prompt * sum(steps * len(ids) + own_positions for ids in prompts)
    # Beams may have nearly all of their tokens in common.
    read = steps * len(prefix_lengths(prompts)) + results * own_positions
    rows = steps * len(prompts) * sequences_a_prompt
    return Phase(
        2 * rows * cost.weights_read(1),
        attended * cost.attention_operations,
        steps * cost.weights_read(len(prompts) * sequences_a_prompt),
        read * cost.cache_elements,
        rows * cost.recurrence.operations,
        rows * 2 * cost.recurrence.state_bytes,
    )


@dataclass(frozen=True)
class Work:
    """Each distinct prefix counts once, and no layer is taken to have a sliding window."""

    tokens: int
    weights: int
    bytes_a_weight: int  # in the checkpoint
    phases: list[Phase]

    @staticmethod
    def of(trial: Trial) -> "Work":
        cost = ModelCost.of(trial.model)
        phases = [prefill_phase(trial, cost), decoding_phase(trial, cost)]
        bytes_a_weight = 2 if is_narrow(trial.model) else 4
        return Work(trial.workload.total_tokens, cost.weights, bytes_a_weight, phases)


@dataclass(frozen=True)
class Limit:
    """What the machine allows for some work at one precision."""

    work: Work
    operations_per_second: float
    flops_per_second: float
    bytes_per_second: float
    bytes_a_weight: float
    bytes_a_cache_element: float

    @staticmethod
    def of(work: Work, ceilings: Ceilings, is_reduced: bool) -> "Limit":
        """The limit at reduced precision is that of int8, with a scale for 64 cached elements."""
        flops, bandwidth = ceilings.flops_per_second, ceilings.bytes_per_second
        if is_reduced:
            integer_rate = ceilings.integer_operations_per_second
            return Limit(work, integer_rate, flops, bandwidth, 1, 1 + 4 / 64)
        return Limit(work, flops, flops, bandwidth, work.bytes_a_weight, 4)

    def mixing_seconds(self, phase: Phase) -> float:
        attention_seconds = phase.attention_operations / self.operations_per_second
        return attention_seconds + phase.state_operations / self.flops_per_second

    def arithmetic_seconds(self, phase: Phase) -> float:
        return phase.product_operations / self.operations_per_second + self.mixing_seconds(phase)

    def traffic_seconds(self, phase: Phase) -> float:
        weight_bytes = phase.weights_read * self.bytes_a_weight
        cache_bytes = phase.cache_elements_moved * self.bytes_a_cache_element
        return (weight_bytes + cache_bytes + phase.state_bytes_moved) / self.bytes_per_second

    @property
    def rate(self) -> float:
        """Tokens a second, if each phase took only the longer of its arithmetic and its traffic."""
        return self.work.tokens / sum(
            max(self.arithmetic_seconds(phase), self.traffic_seconds(phase))
            for phase in self.work.phases
        )

    def attention_share(self, attention_seconds: float) -> float:
        """Of the peak rate of arithmetic."""
        return sum(map(self.mixing_seconds, self.work.phases)) / attention_seconds

    def bandwidth_share(self, seconds: float) -> float:
        return sum(self.traffic_seconds(phase) for phase in self.work.phases) / seconds
