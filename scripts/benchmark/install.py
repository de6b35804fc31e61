"""Installs the peers and converts models for them, each once, under $BENCH_HOME.

transformers, CTranslate2 and llama.cpp share this script's environment. The others pin another
torch or transformers, and get one each.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from workloads import read_config

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("BENCH_HOME", HERE.parents[1] / "build" / "bench")).resolve()

LLAMA_CPP_VERSION = "0.3.38"
LLAMA_CPP = HOME / f"llama.cpp-{LLAMA_CPP_VERSION}"
LLAMA_CPP_SOURCE = LLAMA_CPP / f"llama_cpp_python-{LLAMA_CPP_VERSION}"
LLAMA_CPP_UNUSED_PARTS = ["APP", "COMMON", "EXAMPLES", "SERVER", "TESTS", "TOOLS"]

# OpenVINO's tools take CI as the request to send no usage reports.
NO_REPORTS = {"CI": "true", "DO_NOT_TRACK": "1"}


def call(*words: object) -> None:
    command = [str(word) for word in words]
    subprocess.run(command, stdout=sys.stderr, env=os.environ | NO_REPORTS, check=True)


def environment(name: str, *pip_flags: str) -> Path:
    """Returns the Python of an environment that has requirements-NAME.txt."""
    requirements = HERE / f"requirements-{name}.txt"
    python = HOME / name / "bin" / "python"
    stamp = HOME / name / hashlib.sha256(requirements.read_bytes()).hexdigest()
    if not stamp.exists():
        call(sys.executable, "-m", "venv", HOME / name)
        call(python, "-m", "pip", "install", "--quiet", *pip_flags, "--requirement", requirements)
        stamp.touch()
    return python


def keep_tile_configuration(source: Path) -> None:
    """GCC 12 takes `ldtilecfg` to read only 8 bytes, and drops the stores to the other 56.

    llama.cpp would then die at its first AMX instruction.
    """
    path = source / "ggml" / "src" / "ggml-cpu" / "amx" / "mmq.cpp"
    load, barrier = "_tile_loadconfig(&tc);", '__asm__ volatile("" : : "m"(tc));'
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace(load, f"{barrier} {load}"), encoding="utf-8")


def build_llama_cpp() -> Path:
    """Compiles the library alone, for this host, and returns its folder."""
    libraries = LLAMA_CPP / "build" / "bin"
    if (libraries / "libllama.so").exists():
        return libraries

    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
    package = f"llama-cpp-python=={LLAMA_CPP_VERSION}"
    call(*download, "--no-binary=llama-cpp-python", "--dest", LLAMA_CPP, package)
    with tarfile.open(f"{LLAMA_CPP_SOURCE}.tar.gz") as archive:
        archive.extractall(LLAMA_CPP, filter="data")

    flags = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", "-DGGML_NATIVE=ON"]
    flags += [f"-DLLAMA_BUILD_{part}=OFF" for part in LLAMA_CPP_UNUSED_PARTS]
    source = LLAMA_CPP_SOURCE / "vendor" / "llama.cpp"
    keep_tile_configuration(source)
    call("cmake", "-G", "Ninja", "-S", source, "-B", libraries.parent, *flags)
    call("cmake", "--build", libraries.parent, "--target", "llama")
    return libraries


def llama_cpp_variables() -> dict[str, str]:
    """With these, Python can import llama_cpp."""
    return {"LLAMA_CPP_LIB_PATH": str(build_llama_cpp()), "PYTHONPATH": str(LLAMA_CPP_SOURCE)}


def converted_path(model: Path, name: str) -> Path:
    """A hub model's folder is named for its commit, so a new revision is converted anew."""
    folder = HOME / "models" / hashlib.sha256(bytes(model.resolve())).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def convert(model: Path, name: str, *command: object) -> Path:
    """Runs `command` with the path to write as its last word, unless that has been done."""
    path = converted_path(model, name)
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            call(*command, Path(scratch, name))
            shutil.move(Path(scratch, name), path)
    return path


def as_gguf(model: Path, weights: str) -> Path:
    variables = [f"{name}={value}" for name, value in llama_cpp_variables().items()]
    if weights == "q4_k_m":
        quantiser = ["env", *variables, sys.executable, HERE / "quantise_gguf.py"]
        return convert(model, "q4_k_m.gguf", *quantiser, as_gguf(model, "bf16"))

    converter = LLAMA_CPP_SOURCE / "vendor" / "llama.cpp" / "convert_hf_to_gguf.py"
    model_type = read_config(model)["model_type"]
    source = model
    if model_type == "gpt2":
        source = convert(model, "unmasked", sys.executable, HERE / "drop_masks.py", model)
    flags = ["--no-mtp"] if model_type == "qwen3_5_text" else []
    command = [sys.executable, converter, source, *flags, "--outtype", weights, "--outfile"]
    return convert(model, f"{weights}.gguf", *command)


def as_ctranslate2(model: Path, weights: str) -> Path:
    command = [sys.executable, "-m", "ctranslate2.converters.transformers", "--model", model]
    command += ["--quantization", weights, "--output_dir"]
    return convert(model, f"ctranslate2-{weights}", *command)


def as_openvino(model: Path, weights: str) -> Path:
    command = [environment("openvino").with_name("optimum-cli"), "export", "openvino"]
    flags = ["--task", "text-generation-with-past"]
    flags += ["--weight-format", weights] if weights != "default" else []
    return convert(model, f"openvino-{weights}", *command, "--model", model, *flags)
