"""Runs lm-evaluation-harness on two small tasks, over HTTP and with its own transformers backend.

The status is 1 unless the scores and generated texts are equal, and the log-likelihoods close.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import lm_eval
from http_daemon import HttpDaemon, serving
from lm_eval.tasks import TaskManager

TOLERANCE = 1e-3

# Each line is a sentence, how it ends, and two wrong endings.
QUESTIONS = """\
The President of the United|States|Apples|Winter
She drank a cup of|coffee|bricks|socks
The capital of France is|Paris|London|Rome
The opposite of hot is|cold|warm|loud
He was born in New|York|Paris|Tuesday
Thank you very|much|many|green
One, two, three, four,|five|nine|apple
Monday, Tuesday, Wednesday,|Thursday|Sunday|April
The sun rises in the|east|west|kitchen
A baby dog is called a|puppy|kitten|calf
Water freezes at zero degrees|Celsius|Fahrenheit|north
The largest planet is|Jupiter|Mercury|the Moon
Ladies and|gentlemen|potatoes|yesterday
Bees make|honey|milk|silk thread
The author of Hamlet is William|Shakespeare|Wordsworth|the Conqueror
The café served crème|brûlée|glacée au béton|東京
A week has seven|days|months|legs
For more information, click|here|never|blue
The game was played in Los|Angeles|Berlin|Monday
Fish breathe with their|gills|lungs|fins
At the end of the|day|spoon|because
The chemical symbol for gold is|Au|Ag|Go
Spiders have this many legs:|eight|six|twenty-two
It is raining cats and|dogs|mice|umbrellas"""

Results = dict[str, Any]


def write_tasks(folder: Path) -> list[str]:
    """Returns their names. JSON is valid YAML."""
    rows = []
    for number, line in enumerate(QUESTIONS.splitlines()):
        text, right, *choices = line.split("|")
        choices.insert(number % 3, right)
        rows.append({"text": text, "right": right, "choices": choices, "label": number % 3})
    data = folder / "questions.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))

    tasks: dict[str, dict[str, Any]] = {
        "choose": {
            "output_type": "multiple_choice",
            "doc_to_choice": "choices",
            "doc_to_target": "label",
            "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
        },
        "generate": {
            "output_type": "generate_until",
            "doc_to_target": "right",
            "generation_kwargs": {"until": [".", ",", "\n"], "max_gen_toks": 12},
            "filter_list": [
                {
                    "name": "first_word",
                    "filter": [
                        {"function": "regex", "regex_pattern": r"(\w+)"},
                        {"function": "take_first"},
                    ],
                }
            ],
            "metric_list": [{"metric": "exact_match"}],
        },
    }
    source = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}, "cache_dir": str(folder / "cache")},
        "test_split": "test",
        "doc_to_text": "text",
    }
    for name, task in tasks.items():
        (folder / f"{name}.yaml").write_text(json.dumps({"task": name} | source | task))
    return list(tasks)


def evaluate(backend: str, arguments: dict[str, Any], folder: Path, batch_size: int) -> Results:
    results: Results = lm_eval.simple_evaluate(
        model=backend,
        model_args=arguments,
        tasks=write_tasks(folder),
        task_manager=TaskManager(include_path=str(folder), include_defaults=False),
        batch_size=batch_size,
        device="cpu",
        bootstrap_iters=0,
    )
    return results


def over_http(daemon: HttpDaemon, model: str) -> dict[str, dict[str, Any]]:
    os.environ["OPENAI_API_KEY"] = daemon.token
    common = {"model": model, "base_url": f"{daemon.url}/completions"}
    return {
        "its own tokenizer": common | {"tokenizer_backend": "huggingface", "num_concurrent": 8},
        "Sheaf's tokenizer": common | {"tokenizer_backend": "remote", "auth_token": daemon.token},
    }


def scores(results: Results) -> dict[str, float]:
    return {
        f"{task} {metric.split(',')[0]}": float(value)
        for task, metrics in results["results"].items()
        for metric, value in metrics.items()
        if "," in metric and "stderr" not in metric
    }


def responses(results: Results, task: str) -> list[Any]:
    return [answer[0] for sample in results["samples"][task] for answer in sample["resps"]]


def agrees(name: str, results: Results, reference: Results) -> bool:
    pairs = list(zip(responses(results, "choose"), responses(reference, "choose"), strict=True))
    gap = max(abs(ours[0] - theirs[0]) for ours, theirs in pairs)
    same_greedy = all(ours[1] == theirs[1] for ours, theirs in pairs)
    same_texts = responses(results, "generate") == responses(reference, "generate")

    print(f"over HTTP, with {name}: {scores(results)}")
    print(f"  {len(pairs)} log-likelihoods differ by at most {gap:.1e}")
    print(f"  same greedy flags: {same_greedy}; same generated texts: {same_texts}")
    return scores(results) == scores(reference) and gap < TOLERANCE and same_greedy and same_texts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    model = parser.parse_args().model

    with tempfile.TemporaryDirectory() as name, serving(model, Path(name)) as daemon:
        reference = evaluate("hf", {"pretrained": model, "dtype": "float32"}, Path(name), 1)
        print(f"transformers: {scores(reference)}")
        verdicts = [
            agrees(way, evaluate("local-completions", arguments, Path(name), 4), reference)
            for way, arguments in over_http(daemon, model).items()
        ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
