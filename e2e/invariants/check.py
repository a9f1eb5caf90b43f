"""Tests the invariants of docs/faults.md from outside, and prints each breach after its letter.

It shares no code with gpupool. It runs gpu-probe in each GPU container, so those must have that.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import bookings
import rest
from scene import BOOKS, Scene, look_at_api, look_everywhere, read_history

Checks = list[tuple[str, Callable[[Scene], Iterable[str]]]]

OF_LEDGERS: Checks = [
    ("A", bookings.check_bookings),
    ("A", bookings.check_duplicates),
    ("C", rest.check_ledger_leaks),
    ("D", rest.check_status),
]
OF_THE_REST: Checks = [
    ("B", rest.check_devices),
    ("B", rest.check_limits),
    ("C", rest.check_pod_leaks),
    ("C", rest.check_node_leaks),
    ("D", rest.check_generations),
    ("E", rest.check_waits),
]


def judge(scene: Scene, checks: Checks) -> Iterator[str]:
    for letter, check in checks:
        yield from (f"{letter}: {breach}" for breach in check(scene))


def judge_history(scene: Scene, history: Path | None) -> Iterator[str]:
    if history:
        yield from (f"A: {each}" for each in bookings.check_history(read_history(history), scene))


def judge_bookings(history: Path | None) -> Iterator[str]:
    scene = look_at_api(BOOKS)
    yield from judge(scene, [("A", bookings.check_bookings)])
    yield from judge_history(scene, history)


def judge_all(still_s: float, history: Path | None, on_nodes: bool) -> Iterator[str]:
    started = time.monotonic()
    scene = look_everywhere(on_nodes)
    yield from judge(scene, OF_LEDGERS + OF_THE_REST)
    yield from judge_history(scene, history)
    time.sleep(max(started + still_s - time.monotonic(), 0))
    later = look_at_api(f"{BOOKS},pods,resourceclaims")
    yield from (f"D: {breach}" for breach in rest.check_stillness(scene, later))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ledgers", action="store_true", help="only gpupool's own four kinds")
    parser.add_argument("--bookings", action="store_true", help="only what holds at every moment")
    parser.add_argument("--still", type=float, default=1, help="seconds that must pass unwritten")
    parser.add_argument("--history", type=Path, help="a watch of GPUNodes, to test A all along")
    parser.add_argument("--nodes", action="store_true", help="search the local cluster's nodes")
    options = parser.parse_args()

    if options.ledgers:
        breaches = set(judge(look_at_api(BOOKS), OF_LEDGERS))
    elif options.bookings:
        breaches = set(judge_bookings(options.history))
    else:
        breaches = set(judge_all(options.still, options.history, options.nodes))
    for breach in sorted(breaches):
        print(breach)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
