"""Who takes part in the benchmark, and in what form each peer runs each workload."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import install
from peer_process import Launch
from workloads import MAIN_WORKLOADS, THREADS

Options = dict[str, object]
# For each workload that an engine has, the options with which it may be fastest.
Forms = dict[str, list[Options]]


@dataclass(frozen=True)
class Engine:
    """A row of the tables. Sheaf's have no `launch`."""

    name: str
    forms: Forms
    launch: Callable[[Path], Launch] | None = None  # installs and converts what is missing
    is_reduced: bool = False  # computes with less than float32
    usual: tuple[str, ...] = MAIN_WORKLOADS  # what it runs unless it is named
    needs: dict[str, str] = field(default_factory=dict)  # of the model's config.json

    @property
    def is_peer(self) -> bool:
        return self.launch is not None


def forms(common: Options, lacks: tuple[str, ...] = (), **own: list[Options]) -> Forms:
    chosen = {
        name: [common | changes for changes in own.get(name, [{}])]
        for name in MAIN_WORKLOADS
        if name not in lacks
    }
    return chosen | {"copy": chosen["single"]}


def transformers(dtype: str, model: Path) -> Launch:
    return Launch("peer_transformers.py", model, {"dtype": dtype})


def llama_cpp(weights: str, model: Path) -> Launch:
    variables = {
        "LLAMA_CPP_LIB_PATH": str(install.build_llama_cpp()),
        "PYTHONPATH": str(install.LLAMA_CPP_SOURCE),
    }
    return Launch("peer_llama_cpp.py", install.as_gguf(model, weights), {}, variables=variables)


def ctranslate2(weights: str, model: Path) -> Launch:
    converted = install.as_ctranslate2(model, weights)
    return Launch("peer_ctranslate2.py", converted, {"compute_type": weights})


def openvino(weights: str, model: Path) -> Launch:
    # Unless told otherwise, it computes in bf16 where it can, and keeps its cache in 8 bits.
    exact: Options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    options = exact if weights == "fp32" else {}
    converted = install.as_openvino(model, weights)
    return Launch("peer_openvino.py", converted, options, install.environment("openvino"))


def vllm(dtype: str, model: Path, is_eager: bool = True) -> Launch:
    python = install.environment("vllm", "--no-deps")
    variables = {
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "OMP_NUM_THREADS": str(THREADS),
        "LD_PRELOAD": str(python.parents[1] / "lib" / "libiomp5.so"),
        "VLLM_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "VLLM_CACHE_ROOT": str(install.HOME / "vllm" / "cache"),
    }
    options: Options = {"dtype": dtype, "enforce_eager": is_eager}
    return Launch("peer_vllm.py", model, options, python, variables)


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
        Engine(f"{name}-{reduced}", forms, partial(launch, reduced), True, ("plain", "single")),
    ]


TRANSFORMERS_FORMS = forms(
    {"batch": 128, "cache": "static"},
    fewshot=[{"batch": 32}],
    single=[{"cache": "dynamic"}],
)

# A unified cache holds a prefix once, but every sequence then looks at every cell.
LLAMA_CPP_FLASH: list[Options] = [{"flash": True}, {"flash": False}]
LLAMA_CPP_SHARING: list[Options] = [*LLAMA_CPP_FLASH, {"unified": True, "flash": True, "batch": 32}]
LLAMA_CPP_FORMS = forms(
    {"batch": 128, "unified": False, "cache": "f16"},
    lacks=("beam", "guided"),
    plain=LLAMA_CPP_FLASH,
    fewshot=LLAMA_CPP_SHARING,
    sweep=LLAMA_CPP_SHARING,
    single=LLAMA_CPP_FLASH,
)

CTRANSLATE2_FORMS = forms(
    {"batch": 128, "replicas": True},
    lacks=("guided",),
    fewshot=[{"batch": 16}, {"batch": 32}],  # each sequence gets a copy of the prefix
    single=[{"replicas": False}],
)
NO_GUIDANCE = forms({}, lacks=("guided",))
DRAFTED = ("single", "copy")

ENGINES = [
    Engine("sheaf", forms({}), usual=(*MAIN_WORKLOADS, "copy")),
    Engine("sheaf-avx2", forms({"isa": "avx2"}), usual=()),
    Engine("sheaf-openblas", forms({"backend": "openblas"}), usual=()),
    Engine("sheaf-ngram", forms({"draft_ngram": 3}, lacks=("beam",)), usual=DRAFTED),
    Engine(
        "sheaf-draft",
        forms({"draft_model": "distilbert/distilgpt2"}, lacks=("beam",)),
        usual=DRAFTED,
        needs={"model_type": "gpt2"},
    ),
    Engine("sheaf-int8", forms({"precision": "int8"}), is_reduced=True),
    *peer_pair("transformers", transformers, "float32", "bfloat16", TRANSFORMERS_FORMS),
    *peer_pair("llama.cpp", llama_cpp, "f32", "q8_0", LLAMA_CPP_FORMS),
    *peer_pair("ctranslate2", ctranslate2, "float32", "int8", CTRANSLATE2_FORMS),
    *peer_pair("openvino", openvino, "fp32", "int8", NO_GUIDANCE),
    *peer_pair("vllm", vllm, "float32", "bfloat16", NO_GUIDANCE),
    Engine(
        "vllm-compiled",
        NO_GUIDANCE,
        partial(vllm, "float32", is_eager=False),
        usual=("plain", "fewshot", "sweep", "single"),
    ),
]
REFERENCE = next(engine for engine in ENGINES if engine.name == "transformers")
