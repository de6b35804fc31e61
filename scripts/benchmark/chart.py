"""Draws Sheaf beside the best peer at float32, as shares of the hardware's limit."""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from daemon import ROOT
from engines import ENGINES
from main import DEFAULT_RESULTS
from results import Contest, Results
from workloads import MAIN_WORKLOADS

SHEAF = next(engine for engine in ENGINES if engine.name == "sheaf")
GOLD, GREY, INK, FAINT = "#d9941e", "#b9c0c9", "#1f2933", "#66727f"
BAR_HEIGHT = 0.33
PEER_NAMES = {
    "ctranslate2": "CTranslate2",
    "openvino": "OpenVINO",
    "vllm": "vLLM",
    "vllm-compiled": "vLLM",
}


def draw_bar(axes: Any, place: float, share: float, colour: str, label: str, **font: str) -> None:
    axes.barh(place, share, BAR_HEIGHT, color=colour)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.text(share + 0.02, place, label, va="center_baseline", size=9.5, bbox=backing, **font)


def draw_contest(axes: Any, row: int, contest: Contest, limit: float) -> None:
    rate, peer = contest.rate(SHEAF), contest.best_peer(is_reduced=False)
    label = f"{rate:,.0f}"
    if peer:
        peer_rate = contest.rate(peer)
        label += f"  ({rate / peer_rate:.1f}×)"
        peer_label = f"{peer_rate:,.0f}  {PEER_NAMES.get(peer.name, peer.name)}"
        draw_bar(axes, row + 0.18, peer_rate / limit, GREY, peer_label, color=FAINT)
    draw_bar(axes, row - 0.18, rate / limit, GOLD, label, color=INK, weight="bold")


def draw_model(axes: Any, model: str, contests: list[Contest], results: Results) -> None:
    shown = [c for c in contests if c.workload in MAIN_WORKLOADS and SHEAF.name in c.timings]
    for row, contest in enumerate(shown):
        draw_contest(axes, row, contest, contest.work.limit(results.ceilings()))

    axes.axvline(1, color=FAINT, linewidth=0.9, linestyle=(0, (3, 3)), zorder=0)
    axes.set_title(model.rsplit("/")[-1], loc="left", color=INK, size=11.5, weight="bold")
    axes.set_yticks(range(len(shown)), [each.workload for each in shown], color=INK, size=11)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "25%", "50%", "75%", "limit"], color=FAINT)
    axes.set_xlim(0, axes.dataLim.x1 + 0.25)
    axes.set_ylim(len(shown) - 0.45, -0.55)
    axes.tick_params(length=0, pad=6)
    axes.spines[:].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench chart", description=__doc__)
    parser.add_argument("--results", type=Path, default=DEFAULT_RESULTS)
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "speed.png")
    arguments = parser.parse_args()
    results = Results.read(arguments.results)
    models = results.by_model()

    figure, panels = plt.subplots(1, len(models), figsize=(10.5, 5), squeeze=False)
    for axes, (model, contests) in zip(panels[0], models.items(), strict=True):
        draw_model(axes, model, contests, results)

    title = "Tokens a second at float32: Sheaf and the fastest peer"
    cores = results.machine.split(" (")[0]
    caption = f"Bars are shares of the limit that arithmetic and memory bandwidth set on {cores}."
    figure.text(0.02, 0.94, title, color=INK, size=14, weight="bold")
    figure.text(0.02, 0.89, caption, color=FAINT, size=10)
    figure.subplots_adjust(left=0.09, right=0.97, top=0.79, bottom=0.07, wspace=0.25)
    figure.savefig(arguments.out, dpi=160, facecolor="white")


if __name__ == "__main__":
    main()
