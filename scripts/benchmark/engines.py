"""Who takes part in the benchmark, and in what form each peer runs each workload."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import install
from peer_process import KEEP_MEMORY, Launch
from workloads import BASIC_WORKLOADS, MAIN_WORKLOADS, THREADS, is_narrow, read_config

Options = dict[str, Any]
# For each workload that an engine has, the options with which it may be fastest. Those under
# "at_start" are added to the launch's, so a process that has others is started anew.
Forms = dict[str, list[Options]]


class Group(Enum):
    """An engine is compared with the peers of its own group."""

    FLOAT32 = "float32"
    REDUCED = "reduced precision"  # of 8 bits or more
    Q4_K_M = "from one Q4_K_M file"


@dataclass(frozen=True)
class Engine:
    """A row of the tables. Sheaf's have no `launch`."""

    name: str
    forms: Forms
    launch: Callable[[Path], Launch] | None = None  # installs and converts what is missing
    group: Group = Group.FLOAT32
    usual: tuple[str, ...] = MAIN_WORKLOADS  # what it runs unless it is named
    suits: Callable[[Path], bool] = lambda model: True
    is_other_sheaf: bool = False  # is the program that --other-sheaf names

    @property
    def is_peer(self) -> bool:
        return self.launch is not None

    @property
    def bytes_a_weight(self) -> int:
        """At most."""
        return 4 if self.group is Group.FLOAT32 else 2


def forms(common: Options, lacks: tuple[str, ...] = (), **own: list[Options]) -> Forms:
    chosen = {
        name: [common | changes for changes in own.get(name, [{}])]
        for name in MAIN_WORKLOADS
        if name not in lacks
    }
    return chosen | {"copy": chosen["single"]}


def bytes_of(dtype: str) -> int:
    return 4 if dtype == "float32" else 2


def transformers(dtype: str, model: Path) -> Launch:
    return Launch("peer_transformers.py", model, {"dtype": dtype}, bytes_of(dtype))


def llama_cpp(weights: str, model: Path) -> Launch:
    variables = install.llama_cpp_variables()
    converted = install.as_gguf(model, weights)
    return Launch("peer_llama_cpp.py", converted, {}, bytes_of("float16"), variables=variables)


def ctranslate2(weights: str, model: Path) -> Launch:
    converted = install.as_ctranslate2(model, weights)
    return Launch("peer_ctranslate2.py", converted, {"compute_type": weights}, bytes_of("float32"))


def openvino(weights: str, model: Path) -> Launch:
    # Unless told otherwise, it computes in bf16 where it can, and keeps its cache in 8 bits.
    exact: Options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    options: Options = {"batched_tokens": 1024} | (exact if weights == "fp32" else {})
    cache_bytes = bytes_of("float32" if weights == "fp32" else "bfloat16")
    converted = install.as_openvino(model, weights)
    python = install.environment("openvino")
    return Launch("peer_openvino.py", converted, options, cache_bytes, python)


def openvino_dynamic(model: Path) -> Launch:
    """Rounds rows to int8 too, as it does on a CPU without bf16. That is faster for a few rows."""
    launch = openvino("int8", model)
    return replace(launch, options=launch.options | {"INFERENCE_PRECISION_HINT": "f32"})


def vllm(dtype: str, model: Path, is_eager: bool = True) -> Launch:
    python = install.environment("vllm", "--no-deps")
    # Its guide asks for Intel's OpenMP, and for an allocator that keeps its memory.
    variables = KEEP_MEMORY | {
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": str(THREADS),
        "LD_PRELOAD": str(python.parents[1] / "lib" / "libiomp5.so"),
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "VLLM_CACHE_ROOT": str(install.HOME / "vllm" / "cache"),
    }
    options: Options = {"dtype": dtype, "enforce_eager": is_eager}
    return Launch("peer_vllm.py", model, options, bytes_of(dtype), python, variables)


def peer_pair(
    name: str,
    launch: Callable[[str, Path], Launch],
    exact: str,
    reduced: str,
    forms: Forms,
) -> list[Engine]:
    """A peer at float32, and at its best precision of 8 bits or more."""
    return [
        Engine(name, forms, partial(launch, exact)),
        Engine(
            f"{name}-{reduced}", forms, partial(launch, reduced), Group.REDUCED, BASIC_WORKLOADS
        ),
    ]


def at_defaults(
    name: str,
    launch: Callable[[Path], Launch],
    form: Options,
    group: Group = Group.REDUCED,
    suits: Callable[[Path], bool] = lambda model: True,
) -> Engine:
    """A peer with no option set. It is not told of shared prefixes."""

    def launch_untuned(model: Path) -> Launch:
        return replace(launch(model), options={}, is_tuned=False)

    own_forms = {workload: [form] for workload in (*BASIC_WORKLOADS, "plain")}
    return Engine(name, own_forms, launch_untuned, group, BASIC_WORKLOADS, suits)


def is_gpt2(model: Path) -> bool:
    return bool(read_config(model)["model_type"] == "gpt2")


# A static cache is attended to in full from the first step, under a mask.
DYNAMIC_CACHE: list[Options] = [{"cache": "dynamic"}]
TRANSFORMERS_FORMS = forms(
    {"batch": 128, "cache": "static"},
    documents=DYNAMIC_CACHE,
    essays=DYNAMIC_CACHE,
    short=[{}, *DYNAMIC_CACHE],
    fewshot=[{"batch": 32}],
    single=DYNAMIC_CACHE,
)

# A unified cache holds a prefix once, but every sequence then looks at every cell.
LLAMA_CPP_FLASH: list[Options] = [{"flash": True}, {"flash": False}]
LLAMA_CPP_SHARING: list[Options] = [*LLAMA_CPP_FLASH, {"unified": True, "flash": True, "batch": 32}]
LLAMA_CPP_FORMS = forms(
    {"batch": 128},
    lacks=("beam", "guided"),
    fewshot=LLAMA_CPP_SHARING,
    sweep=LLAMA_CPP_SHARING,
    **dict.fromkeys((*BASIC_WORKLOADS, "plain"), LLAMA_CPP_FLASH),
)

CTRANSLATE2_FORMS = forms(
    {"batch": 128, "replicas": True},
    lacks=("guided",),
    documents=[{"batch": 1, "replicas": False}],  # it holds all scores of a batch's prompts at once
    fewshot=[{"batch": 16}, {"batch": 32}],  # each sequence gets a copy of the prefix
    single=[{"replicas": False}],
)

OPENVINO_FORMS = forms({}, lacks=("guided",), documents=[{"at_start": {"batched_tokens": 4096}}])

# A prefix is shared in whole blocks, and these are the smallest that its fast kernels take.
VLLM_SMALL_BLOCKS: list[Options] = [{"at_start": {"block_size": 32}}]
VLLM_FORMS = forms(
    {},
    lacks=("guided",),
    fewshot=VLLM_SMALL_BLOCKS,
    sweep=VLLM_SMALL_BLOCKS,
    beam=VLLM_SMALL_BLOCKS,
)

INT8: Options = {"precision": "int8"}
ONE_BATCH: Options = {"batch": 128}
DRAFTED = ("single", "copy")

# The peers that tend to be fastest come first, so that --give-up has a time to go by.
ENGINES = [
    Engine("sheaf", forms({}), usual=(*MAIN_WORKLOADS, "copy")),
    Engine("other-sheaf", forms({}), usual=(*MAIN_WORKLOADS, "copy"), is_other_sheaf=True),
    Engine("sheaf-avx2", forms({"isa": "avx2"}), usual=()),
    Engine("sheaf-openblas", forms({"backend": "openblas"}), usual=()),
    Engine("sheaf-ngram", forms({"draft_ngram": 3}, lacks=("beam",)), usual=DRAFTED),
    Engine(
        "sheaf-draft",
        forms({"draft_model": "distilbert/distilgpt2"}, lacks=("beam",)),
        usual=DRAFTED,
        suits=is_gpt2,
    ),
    Engine("sheaf-int8", forms(INT8), group=Group.REDUCED),
    Engine("other-sheaf-int8", forms(INT8), group=Group.REDUCED, is_other_sheaf=True),
    Engine("sheaf-int8-vnni", forms(INT8 | {"isa": "avx512"}), group=Group.REDUCED, usual=()),
    Engine("sheaf-q4_k_m", forms({}), group=Group.Q4_K_M, usual=()),
    Engine("sheaf-int8-q4_k_m", forms(INT8), group=Group.Q4_K_M, usual=()),
    *peer_pair("openvino", openvino, "fp32", "int8", OPENVINO_FORMS),
    Engine(
        "openvino-int8-dynamic", OPENVINO_FORMS, openvino_dynamic, Group.REDUCED, BASIC_WORKLOADS
    ),
    at_defaults("openvino-default", partial(openvino, "default"), {}),
    *peer_pair("vllm", vllm, "float32", "bfloat16", VLLM_FORMS),
    Engine(
        "vllm-compiled",
        VLLM_FORMS,
        partial(vllm, "float32", is_eager=False),
        usual=(*BASIC_WORKLOADS, "plain", "fewshot", "sweep"),
    ),
    at_defaults("vllm-default", partial(vllm, "auto"), {}),
    *peer_pair("llama.cpp", llama_cpp, "f32", "q8_0", LLAMA_CPP_FORMS),
    at_defaults("llama.cpp-default", partial(llama_cpp, "q8_0"), ONE_BATCH),
    Engine("llama.cpp-q4_k_m", LLAMA_CPP_FORMS, partial(llama_cpp, "q4_k_m"), Group.Q4_K_M, ()),
    *peer_pair("ctranslate2", ctranslate2, "float32", "int8", CTRANSLATE2_FORMS),
    at_defaults(
        "ctranslate2-default",
        partial(ctranslate2, "float32"),
        ONE_BATCH | {"replicas": False},
        group=Group.FLOAT32,
    ),
    *peer_pair("transformers", transformers, "float32", "bfloat16", TRANSFORMERS_FORMS),
    # By default it computes at the checkpoint's own precision.
    at_defaults("transformers-default", partial(transformers, "auto"), {}, suits=is_narrow),
    at_defaults(
        "transformers-default-f32",
        partial(transformers, "float32"),
        {},
        group=Group.FLOAT32,
        suits=lambda model: not is_narrow(model),
    ),
]
REFERENCE = next(engine for engine in ENGINES if engine.name == "transformers")
