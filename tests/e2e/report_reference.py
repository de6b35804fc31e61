"""The measures of docs/reference/report.md, computed from a job's JSONL export.

A measure is written as a function of a weight for each prompt. Its derivatives by those weights,
taken numerically, give the delta method's variance, and random weights give a bootstrap.
"""

import json
from collections import defaultdict

import numpy as np
from scipy import optimize, stats

OUTCOMES = {"failures", "finish_stop", "finish_length", "exact_match"}
EXPONENTIALS = {"perplexity", "prompt_perplexity"}
AMOUNTS = {"tokens", "words"}
TIMINGS = {"tokens_per_second"}


def grams(text, n):
    words = text.split()
    return [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]


def references_of(result):
    fields = {key.lower(): value for key, value in result["meta"].items()}
    field = fields.get("reference")
    values = [each for each in (field if isinstance(field, list) else [field]) if each is not None]
    if any(isinstance(each, dict | list) for each in values):
        return []
    texts = [each.strip() if isinstance(each, str) else json.dumps(each) for each in values]
    return [text for text in texts if text]


def successes(results):
    return [result for result in results if result["error"] is None]


def text_ratios(texts):
    """For one prompt, each measure's (numerator, denominator) pairs."""
    ratios = {"words": [(sum(len(text.split()) for text in texts), len(texts))], "diversity": []}
    for n in 2, 3, 4:
        total = sum(len(grams(text, n)) for text in texts)
        unique = sum(len(set(grams(text, n))) for text in texts)
        ratios[f"rep_{n}"] = [(total - unique, total)]
        ratios["diversity"].append((unique, total))
    return ratios


def result_ratios(results):
    good = successes(results)
    texts = [result["text"] for result in good]
    tokens = sum(len(result["token_ids"]) for result in good)
    reasons = [result["finish_reason"] for result in good]
    matches = [r["text"].strip() in references_of(r) for r in good if references_of(r)]
    scores = [float(np.float32(x)) for r in good for x in r.get("prompt_logprobs", [])[1:]]
    thoughts = [result["reasoning_tokens"] for result in good if "reasoning" in result]
    runs = [result["provenance"] for result in good if result["token_ids"]]

    pairs = {
        "failures": (len(results) - len(good), len(results)),
        "tokens": (tokens - sum(r.get("reasoning_tokens", 0) for r in good), len(good)),
        "reasoning_tokens": (sum(thoughts), len(thoughts)),
        "finish_stop": (reasons.count("stop"), len(good)),
        "finish_length": (reasons.count("length"), len(good)),
        "perplexity": (-sum(result["logprob"] for result in good), tokens),
        "prompt_perplexity": (-sum(scores), len(scores)),
        "exact_match": (sum(matches), len(matches)),
        "draft_acceptance": (sum(r["accepted"] for r in runs), sum(r["drafted"] for r in runs)),
        "tokens_per_second": (tokens, sum(run["seconds"] for run in runs)),
    }
    for n in 1, 2, 3:
        pooled = [gram for text in texts[:1000] for gram in grams(text, n) if len(texts) > 1]
        pairs[f"distinct_{n}"] = (len(set(pooled)), len(pooled))
    return {name: [pair] for name, pair in pairs.items()} | text_ratios(texts)


def pool(results):
    """The results by point without its seed, and then by prompt."""
    points = defaultdict(lambda: defaultdict(list))
    for result in results:
        parts = [part for part in result["point"].split(",") if not part.startswith("seed=")]
        points[",".join(parts) or "default"][result["index"]].append(result)
    return points


def ratio_product(table):
    """The function of weights, for a table of [prompts, ratios, numerator and denominator]."""

    def function(weights):
        sums = np.tensordot(weights, np.array(table, dtype=float), 1)
        return np.prod(sums[..., 0] / sums[..., 1], axis=-1)

    return function


def measure_function(name, table):
    product = ratio_product(table)
    return (lambda weights: np.exp(product(weights))) if name in EXPONENTIALS else product


def influences_on(function, count):
    step = 1e-30
    return function(np.ones(count) + step * 1j * np.eye(count)).imag / step


def variance_of(function, count):
    variance = count / (count - 1) * np.sum(influences_on(function, count) ** 2)
    return variance if variance > 1e-20 else 0.0


def weighs(ratios):
    return ratios[0][1] > 0


def is_defined(table):
    return len(table) > 0 and np.all(np.sum(table, axis=0)[:, 1] > 0)


def estimate(value=None, low=None, high=None, *, prompts):
    return {"value": value, "low": low, "high": high, "prompts": prompts}


def value_estimate(name, ratios_by_prompt):
    table = [ratios[name] for ratios in ratios_by_prompt if weighs(ratios.get(name, [(0, 0)]))]
    count = len(table)
    if not is_defined(table):
        return estimate(prompts=count)

    function = ratio_product(table)
    numbers = [value := function(np.ones(count))]
    variance = variance_of(function, count) if count > 1 else 0
    t = stats.t.ppf(0.975, max(count - 1, 1))

    if name in OUTCOMES and count > 1:
        # Wilson's bounds solve (p - value)^2 = t^2 p (1 - p) / trials.
        k = t**2 / (value * (1 - value) / variance if variance else count)
        numbers += sorted(np.roots([1 + k, -2 * value - k, value**2]))
    elif variance and name not in TIMINGS:
        most = np.inf if name in AMOUNTS | EXPONENTIALS else 1
        numbers += list(np.clip(value + np.array([-t, t]) * np.sqrt(variance), 0, most))
    return estimate(*(np.exp(numbers) if name in EXPONENTIALS else numbers), prompts=count)


def paired_tables(name, own, first):
    """`own` and `first` map prompts to their ratios."""
    present = "failures" if name == "failures" else "tokens"
    shared = [
        prompt
        for prompt in own.keys() & first.keys()
        if weighs(own[prompt][present]) and weighs(first[prompt][present])
        if weighs(own[prompt][name]) or weighs(first[prompt][name])
    ]
    return [[side[prompt][name] for prompt in shared] for side in (own, first)]


def difference_function(name, tables):
    own, first = (measure_function(name, table) for table in tables)
    return lambda weights: own(weights) - first(weights)


def range_over_ellipse(tables):
    """The least and greatest difference of two exponentials, over their logarithms' ellipse."""
    count = len(tables[0])
    logarithms = [ratio_product(table) for table in tables]
    centre = np.array([function(np.ones(count)) for function in logarithms])
    influences = np.array([influences_on(function, count) for function in logarithms])
    axes, lengths, _ = np.linalg.svd(influences * np.sqrt(count / (count - 1)))
    shape = stats.t.ppf(0.975, count - 1) * axes * lengths

    def signed(angle, sign):
        own, first = np.exp(centre + shape @ [np.cos(angle), np.sin(angle)])
        return sign * (own - first)

    def extreme(sign):
        start = min(np.arange(0, 2 * np.pi, 0.01), key=lambda angle: signed(angle, sign))
        near = start - 0.01, start + 0.01
        return sign * optimize.minimize_scalar(signed, bounds=near, args=(sign,)).fun

    return extreme(1), extreme(-1)


def difference_estimate(name, own, first):
    tables = paired_tables(name, own, first)
    count = len(tables[0])
    if not all(map(is_defined, tables)):
        return estimate(prompts=count)

    function = difference_function(name, tables)
    value = function(np.ones(count))
    prompts = min(sum(map(weighs, table)) for table in tables)
    if prompts < 2 or name in TIMINGS:
        return estimate(value, prompts=count)
    if not variance_of(function, count):
        bounds = [value, value] if prompts >= 6 and abs(value) > 1e-9 else []
        return estimate(value, *bounds, prompts=count)
    if name in EXPONENTIALS:
        return estimate(value, *range_over_ellipse(tables), prompts=count)

    margin = stats.t.ppf(0.975, count - 1) * np.sqrt(variance_of(function, count))
    most = np.inf if name in AMOUNTS else 1
    return estimate(value, max(value - margin, -most), min(value + margin, most), prompts=count)


def bootstrap(function, count):
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=4000)
    return np.quantile(function(weights), [0.025, 0.975])


def confusion(results, labels):
    table = np.zeros((len(labels), len(labels) + 1), dtype=int)
    for result in successes(results):
        if references := references_of(result):
            answer = result["text"].strip()
            reference = answer if answer in references else references[0]
            table[labels.index(reference), labels.index(answer) if answer in labels else -1] += 1
    return table.tolist()
