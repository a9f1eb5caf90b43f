"""Puts one load on the local cluster, and prints its figures as lines of "name value".

Usage: load.py ADDRESS PKI_DIRECTORY STEP [ARGUMENT]..., where a step is one of the functions below.
"""

from __future__ import annotations

import math
import re
import sys
import threading
import time
from collections import Counter

import objects
from api import ONLY_METADATA, Api, side_by_side, wait_until

PODS = "/api/v1/namespaces/default/pods"
CLAIMS = f"{objects.OURS}/namespaces/default/gpuclaims"
POOL = f"{objects.OURS}/gpupools/default"
WRITES = re.compile(
    r'^apiserver_request_total\{.*,resource="(\w+)".*,subresource="(\w*)"'
    r',verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$',
    re.MULTILINE,
)


def count_writes(api: Api) -> Counter[str]:
    """By anyone, to each resource but Leases, and reviews, which store nothing."""
    writes: Counter[str] = Counter()
    for resource, part, count in WRITES.findall(api.call("GET", "/metrics").decode()):
        if not resource.endswith(("leases", "reviews")):
            writes[resource.title() + part.title()] += int(float(count))
    return writes


def await_quiet(api: Api) -> None:
    def is_quiet() -> bool:
        before = count_writes(api)
        time.sleep(2)
        return count_writes(api) == before

    wait_until("the writes cease", is_quiet)


def bound_claims(api: Api) -> int:
    return int(api.get(POOL)["status"]["claims"]["bound"])


def nodes(api: Api, contender: str, count: str) -> None:
    side_by_side(lambda number: objects.add_node(api, number), range(int(count)))
    if contender == "gpupool":
        side_by_side(lambda number: objects.add_gpunode(api, number), range(int(count)))
    elif contender == "native":
        side_by_side(lambda number: objects.add_resource_slice(api, number), range(int(count)))
        objects.add_quarter_template(api)
    await_quiet(api)


def pods(api: Api, contender: str, count: str, name: str) -> None:
    """From the first pod's creation until the last is bound."""
    before = count_writes(api)
    bindings = api.watch(f"{PODS}?fieldSelector=spec.nodeName!=", ONLY_METADATA)
    started = time.monotonic()
    submitter = threading.Thread(
        target=side_by_side,
        args=(
            lambda n: api.call("POST", PODS, objects.pod(f"pod-{n}", contender)),
            range(int(count)),
        ),
    )
    submitter.start()
    bound = 0
    while bound < int(count):
        bound += next(bindings).startswith(b'{"type":"ADDED"')
    print(f"{name}PerSecond {bound / (time.monotonic() - started):.1f}")
    submitter.join()
    await_quiet(api)
    writes = count_writes(api) - before
    print(f"{name}WritesEach {writes.total() / bound:.1f}")
    for resource, total in sorted(writes.items()):
        print(f"{name}WritesEachTo{resource} {total / bound:.2f}")


def bind_one(api: Api, name: str) -> float:
    """The seconds from a standing claim's creation until a watch shows it Bound."""
    events = api.watch(f"{CLAIMS}?fieldSelector=metadata.name={name}")
    started = time.monotonic()
    api.call("POST", CLAIMS, objects.claim(name))
    while b'"phase":"Bound"' not in next(events):
        pass
    return time.monotonic() - started


def latency(api: Api, count: str) -> None:
    times = []
    for number in range(int(count)):
        times.append(bind_one(api, f"timed-{number}") * 1000)
        time.sleep(0.1)
    times.sort()
    print(f"claimBoundMedianMs {times[len(times) // 2]:.1f}")
    print(f"claimBoundP99Ms {times[math.ceil(len(times) * 0.99) - 1]:.1f}")
    api.call("DELETE", CLAIMS)
    await_quiet(api)


def claims(api: Api, first: str, end: str) -> None:
    side_by_side(
        lambda n: api.call("POST", CLAIMS, objects.claim(f"claim-{n}")), range(int(first), int(end))
    )
    wait_until("all claims are bound", lambda: bound_claims(api) == int(end))
    await_quiet(api)


def idle(api: Api, seconds: str) -> None:
    before = count_writes(api)
    time.sleep(int(seconds))
    writes = count_writes(api) - before
    print(f"idleWritesBesideLeases {writes.total()}")
    for resource, total in sorted(writes.items()):
        print(f"idleWritesTo{resource} {total}")


def takeover(api: Api, since: str) -> None:
    """The leader was frozen at `since`, in seconds of the wall clock."""
    bind_one(api, "after-takeover")
    print(f"takeoverSeconds {time.time() - float(since):.1f}")


def count_pods(api: Api, selector: str) -> int:
    return len(api.get(f"{PODS}?fieldSelector={selector}")["items"])


def slices(api: Api, count: str) -> None:
    side_by_side(
        lambda n: api.call("POST", PODS, objects.real_pod(f"idler-{n}", ["sleep", "3600"])),
        range(int(count)),
    )
    wait_until("all pods run", lambda: count_pods(api, "status.phase=Running") == int(count))
    await_quiet(api)


def churn(api: Api, prefix: str) -> None:
    """One round: claims and pods come, the claims grow, and all go. No name is used twice."""
    unreal, real = range(50), range(4)
    grown = {"spec": {"limits": {"memory": f"{objects.CARD_MIB // 2}Mi"}}}

    side_by_side(lambda n: api.call("POST", CLAIMS, objects.claim(f"{prefix}-{n}")), unreal)
    side_by_side(lambda n: api.call("POST", PODS, objects.pod(f"{prefix}-{n}", "gpupool")), unreal)
    side_by_side(lambda n: api.call("POST", PODS, objects.real_pod(f"{prefix}-real-{n}")), real)
    wait_until("all pods are bound", lambda: count_pods(api, "spec.nodeName=") == 0)
    side_by_side(lambda n: api.call("PATCH", f"{CLAIMS}/{prefix}-{n}", grown), unreal)
    wait_until("the real pods run", lambda: count_pods(api, "status.phase=Running") == len(real))

    # No kubelet would confirm the end of the others.
    api.call("DELETE", f"{PODS}?fieldSelector=spec.nodeName={objects.REAL_NODE}")
    side_by_side(lambda n: api.call("DELETE", f"{PODS}/{prefix}-{n}?gracePeriodSeconds=0"), unreal)
    side_by_side(lambda n: api.call("DELETE", f"{CLAIMS}/{prefix}-{n}"), unreal)
    wait_until("all is released", lambda: count_pods(api, "") == 0 and bound_claims(api) == 0)


if __name__ == "__main__":
    STEPS = (nodes, pods, latency, claims, idle, takeover, slices, churn)
    {step.__name__: step for step in STEPS}[sys.argv[3]](Api(*sys.argv[1:3]), *sys.argv[4:])
