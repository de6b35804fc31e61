"""Asks the arguments as one batch of Curator's, and prints the answers by question."""

import json
import os
import sys

from bespokelabs import curator

llm = curator.LLM(
    model_name="small",
    backend="openai",
    batch=True,
    generation_params={"temperature": 0, "max_tokens": 200},
    backend_params={
        "base_url": os.environ["OPENAI_BASE_URL"],
        "api_key": os.environ["OPENAI_API_KEY"],
        "batch_check_interval": 1,
    },
)
questions = sys.argv[1:]
answers = [row["response"] for row in llm(questions).dataset]
print("\n" + json.dumps(dict(zip(questions, answers, strict=True))))
