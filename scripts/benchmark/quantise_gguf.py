"""Writes a GGUF file again as Q4_K_M, with the call that `llama-quantize` makes.

python quantise_gguf.py SOURCE TARGET
"""

import sys

import llama_cpp as llama

if __name__ == "__main__":
    source, target = sys.argv[1:]
    options = llama.llama_model_quantize_default_params()
    options.ftype = llama.LLAMA_FTYPE_MOSTLY_Q4_K_M
    sys.exit(llama.llama_model_quantize(source.encode(), target.encode(), options))
