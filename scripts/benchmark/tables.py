"""The results as Markdown."""

from statistics import median

from engines import ENGINES, Engine, Group
from limits import Limit
from results import Contest, Results
from workloads import MAIN_WORKLOADS

MEGABYTE = 2**20
PHASES = {
    "products": ["products_s"],
    "attention": ["attention_s"],
    "norms and the rest": ["other_s"],
    "sampling": ["sampling_s"],
    "scheduling": ["scheduling_s"],
    "storing": ["reporting_s", "storing_s"],
}


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    for cells in [heads, ["---"] * len(heads), *rows]:
        print("| " + " | ".join(cells) + " |")
    print()


def format_rate(rate: float) -> str:
    """With at least three digits."""
    decimals = 0 if rate >= 100 else 1 if rate >= 10 else 2
    return f"{rate:,.{decimals}f}"


def speed_row(contest: Contest, engine: Engine, limit: Limit) -> list[str]:
    timings = contest.timings[engine.name]
    rate, best = contest.rate(engine), contest.best_peer(engine.group)
    seconds = [timing.seconds for timing in timings]
    spread = f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(seconds) > 1 else ""
    return [
        contest.workload,
        engine.name,
        f"{contest.seconds(engine):.2f}{spread}",
        format_rate(rate),
        f"{rate / limit.rate:.0%} of {format_rate(limit.rate)}",
        f"{rate / contest.rate(best):.2f}" if best else "",
        f"{max(timing.peak_bytes for timing in timings) / MEGABYTE:,.0f}",
        f"{median(timing.start_up_seconds for timing in timings):.1f}",
        str(len(timings)),
    ]


def print_speeds(contests: list[Contest], group: Group, results: Results) -> None:
    heads = ["workload", group.value, "seconds", "tokens/s"]
    heads += ["of the limit" if group is Group.FLOAT32 else "of int8's limit"]
    heads += ["× best peer", "peak MB", "start-up, s", "runs"]
    rows = [
        speed_row(contest, engine, results.limit(contest, group))
        for contest in contests
        for engine in sorted(contest.engines(), key=contest.rate, reverse=True)
        if engine.group is group
    ]
    if rows:
        print_table(heads, rows)


def profile_row(contest: Contest, engine: Engine, limit: Limit) -> list[str]:
    """That of the median run."""
    timings = sorted(contest.timings[engine.name], key=lambda timing: timing.rate)
    timing = timings[len(timings) // 2]
    seconds = [sum(timing.profile[name] for name in names) for names in PHASES.values()]
    shares = [f"{each / sum(seconds):.1%}" for each in seconds]
    shares.append(f"{limit.attention_share(timing.profile['attention_s']):.0%}")
    shares.append(f"{limit.bandwidth_share(timing.seconds):.0%}")

    # Only the size of the checkpoint's own weights is known here.
    has_drafter = "draft_model" in engine.forms[contest.workload][0]
    has_other_weights = engine.group is not Group.FLOAT32 or has_drafter
    weight_bytes = contest.work.weights * contest.work.bytes_a_weight
    beyond_bytes = timing.peak_bytes - weight_bytes - timing.profile["cache_bytes"]
    beyond = "" if has_other_weights else f"{beyond_bytes / MEGABYTE:.0f}"
    return [contest.workload, engine.name, *shares, beyond]


def print_profiles(contests: list[Contest], results: Results) -> None:
    rows = [
        profile_row(contest, engine, results.limit(contest, engine.group))
        for contest in contests
        for engine in contest.engines()
        if not engine.is_peer
    ]
    if rows:
        heads = ["workload", "engine", *PHASES, "attention, of the peak", "of the bandwidth"]
        print_table([*heads, "MB beyond weights and cache"], rows)


def print_engines(results: Results) -> None:
    rows = [
        [
            engine.name,
            results.versions[engine.name],
            ", ".join(name for name in MAIN_WORKLOADS if name not in engine.forms),
            ", ".join(each.get(engine.name, "-") for each in results.agreement.values()),
        ]
        for engine in ENGINES
        if engine.name in results.versions
    ]
    print_table(["engine", "version", "lacks", "greedy tokens that match transformers'"], rows)


def describe_spread(values: list[float], unit: str) -> str:
    billions = [value / 1e9 for value in values]
    return f"{median(billions):.0f} {unit} ({min(billions):.0f} to {max(billions):.0f})"


def print_results(results: Results) -> None:
    measured = results.measured_ceilings
    flops = describe_spread([each.flops_per_second for each in measured], "GFLOP/s")
    bandwidth = describe_spread([each.bytes_per_second for each in measured], "GB/s")
    integer = describe_spread([each.integer_operations_per_second for each in measured], "GOP/s")
    print(f"{results.machine}.\nCeilings, medians of {len(measured)}: {flops} at float32,")
    print(f"{integer} at int8 with {measured[0].integer_unit}, and {bandwidth}.\n")
    print_engines(results)

    for model, contests in results.by_model().items():
        print(f"### {model}\n")
        for group in Group:
            print_speeds(contests, group, results)
        print_profiles(contests, results)
        for contest in contests:
            for name, reason in contest.failures.items():
                print(f"{name} failed on {contest.workload}: {reason}\n")
            for name, seconds in contest.given_up.items():
                print(f"{name} was given up on {contest.workload} after {seconds:.1f} s.\n")
