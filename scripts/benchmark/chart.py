"""Draws Sheaf beside the best peer at each precision, as shares of the hardware's limit."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from daemon import ROOT
from engines import ENGINES, Engine, Group
from main import DEFAULT_RESULTS, read_results
from results import Contest, Results
from tables import format_rate
from workloads import MAIN_WORKLOADS

SHEAVES = [engine for engine in ENGINES if engine.name in ("sheaf", "sheaf-int8")]
GOLD, RED, GREY, INK, FAINT = "#d9941e", "#c2452d", "#b9c0c9", "#1f2933", "#66727f"
BAR_HEIGHT = 0.33
PEER_NAMES = {"ctranslate2": "CTranslate2", "openvino": "OpenVINO", "vllm": "vLLM"}
PANEL_WIDTH_INCHES = 5.25
CONTEST_INCHES = 0.6
HEADING_INCHES = 0.9  # of the figure, and of each panel with its axis


def describe_peer(peer: Engine) -> str:
    name, *variant = peer.name.split("-")
    return " ".join([PEER_NAMES.get(name, name), *variant])


def draw_bar(axes: Any, place: float, share: float, colour: str, label: str, **font: str) -> None:
    axes.barh(place, share, BAR_HEIGHT, color=colour)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.text(share + 0.02, place, label, va="center_baseline", size=9.5, bbox=backing, **font)


def draw_contest(axes: Any, row: int, contest: Contest, sheaf: Engine, limit: float) -> None:
    rate, peer = contest.rate(sheaf), contest.best_peer(sheaf.group)
    label, colour = format_rate(rate), GOLD
    if peer:
        peer_rate = contest.rate(peer)
        label += f"  ({rate / peer_rate:.2f}×)"
        colour = GOLD if rate >= peer_rate else RED
        peer_label = f"{format_rate(peer_rate)}  {describe_peer(peer)}"
        draw_bar(axes, row + 0.18, peer_rate / limit, GREY, peer_label, color=FAINT)
    draw_bar(axes, row - 0.18, rate / limit, colour, label, color=INK, weight="bold")


def draw_panel(axes: Any, shown: list[Contest], sheaf: Engine, results: Results, rows: int) -> None:
    for row, contest in enumerate(shown):
        draw_contest(axes, row, contest, sheaf, results.limit(contest, sheaf.group).rate)

    precision = "float32" if sheaf.group is Group.FLOAT32 else "int8, and peers of 8 bits or more"
    title = f"{shown[0].model.rsplit('/')[-1]}\n{precision}"
    axes.axvline(1, color=FAINT, linewidth=0.9, linestyle=(0, (3, 3)), zorder=0)
    axes.set_title(title, loc="left", color=INK, size=11.5, weight="bold")
    axes.set_yticks(range(len(shown)), [each.workload for each in shown], color=INK, size=11)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "limit"], color=FAINT)
    axes.set_xlim(0, max(axes.dataLim.x1, 1) + 0.45)
    axes.set_ylim(rows - 0.45, -0.55)
    axes.tick_params(length=0, pad=6)
    axes.spines[:].set_visible(False)


def draw(models: list[list[Contest]], results: Results) -> Any:
    """A row of panels for each model, with a column for each precision."""
    grid = [
        [[each for each in contests if sheaf.name in each.timings] for sheaf in SHEAVES]
        for contests in models
    ]
    rows = [max(map(len, panels)) for panels in grid]
    height = HEADING_INCHES * (len(rows) + 1) + CONTEST_INCHES * sum(rows)
    figure = plt.figure(figsize=(PANEL_WIDTH_INCHES * len(SHEAVES), height), layout="constrained")
    figure.get_layout_engine().set(rect=(0.01, 0, 0.99, 1 - HEADING_INCHES / height), h_pad=0.1)

    places = figure.add_gridspec(len(rows), len(SHEAVES), height_ratios=rows)
    for index, panels in enumerate(grid):
        for column, (sheaf, shown) in enumerate(zip(SHEAVES, panels, strict=True)):
            if shown:
                axes = figure.add_subplot(places[index, column])
                draw_panel(axes, shown, sheaf, results, rows[index])

    title = "Tokens a second: Sheaf and the fastest peer of its precision"
    cores = results.machine.split(" (")[0]
    caption = f"Bars are shares of the limit that arithmetic and memory bandwidth set on {cores}."
    figure.text(0.02, 1 - 0.4 / height, title, color=INK, size=14, weight="bold")
    figure.text(0.02, 1 - 0.68 / height, caption, color=FAINT, size=10)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench chart", description=__doc__)
    parser.add_argument("--results", type=Path, default=DEFAULT_RESULTS)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "speed.png")
    parser.add_argument("--model", action="append", help="may be repeated; the default is all")
    parser.add_argument("--workload", action="append", choices=MAIN_WORKLOADS)
    arguments = parser.parse_args()

    results = read_results(arguments.results)
    chosen = [
        [
            contest
            for contest in contests
            if contest.workload in (arguments.workload or MAIN_WORKLOADS)
            and any(sheaf.name in contest.timings for sheaf in SHEAVES)
        ]
        for model, contests in results.by_model().items()
        if not arguments.model or model in arguments.model
    ]
    if not any(chosen):
        raise SystemExit(f"{arguments.results} holds no such runs of Sheaf")
    figure = draw([contests for contests in chosen if contests], results)
    figure.savefig(arguments.out, dpi=160, facecolor="white")


if __name__ == "__main__":
    main()
