"""Invariants B to E, which hold once the cluster has come to rest."""

from collections.abc import Iterator
from math import ceil

from bookings import books
from scene import SERVERS, Json, Scene, asks_for_gpu, at, has_ended, mib, title, uid

# Why a pod itself can wait, whatever its claims say.
OF_THE_POD = {"ClaimNotFound", "InvalidSpec", "NoMatchingNode", "WriteFailed"}


def in_order(assignments: list[Json]) -> list[tuple[str, int]]:
    """A claim's cards with their limits, as its containers count them."""
    assignments.sort(key=lambda each: at(each, "leg.first", 0))
    return [(gpu["uuid"], gpu["memoryLimitMiB"]) for each in assignments for gpu in each["gpus"]]


def holds(assignment: Json, pod_uid: str, container: str | None = None) -> bool:
    return assignment.get("state") != "Reserved" and any(
        handle["podUID"] == pod_uid and container in (None, *handle.get("containers", []))
        for handle in assignment.get("handles", [])
    )


def servers_on(scene: Scene, name: str) -> list[Json]:
    nodes = [node for node in scene.objects["GPUNode"] if node["metadata"]["name"] == name]
    return [server for node in nodes for server in at(node, "spec.remote.servers", [])]


def check_devices(scene: Scene) -> Iterator[str]:
    """B: no container has a GPU without a live grant."""
    for node, (pod,) in scene.found("device"):
        local = any(where == node and holds(each, pod) for where, each in scene.assignments())
        if not local and all(each["handle"]["podUID"] != pod for each in servers_on(scene, node)):
            yield f"a process of pod {pod} has a card of {node} with no grant"
    for node, (path,) in scene.found("broken"):
        yield f"{path} on {node} is no whole CDI spec"


def check_limits(scene: Scene) -> Iterator[str]:
    """B: nor with another's memory limit."""
    pods = {uid(pod): pod for pod in scene.objects["Pod"]}
    for (pod, container), cards in scene.probes.items():
        own = [each for _, each in scene.assignments() if holds(each, pod, container)]
        if not isinstance(cards, str):
            cards = [(card["uuid"], card["totalMiB"]) for card in cards]
        if cards != in_order(own):
            yield f"{container} of {title(pods[pod])} sees {cards}, and was granted {in_order(own)}"


def check_ledger_leaks(scene: Scene) -> Iterator[str]:
    """C: no booking outlives its claim."""
    claims = scene.uids("GPUClaim")
    for _, assignment in scene.assignments():
        if assignment["claimUID"] not in claims:
            yield f"claim {assignment['claim']} is gone, and still booked"


def check_pod_leaks(scene: Scene) -> Iterator[str]:
    """C: nothing that was made for a pod or a claim outlives it."""
    pods = scene.uids("Pod")
    live = {uid(pod) for pod in scene.objects["Pod"] if not has_ended(pod)}
    for _, assignment in scene.assignments():
        for handle in assignment.get("handles", []):
            if handle["podUID"] not in live:
                yield f"pod {handle['pod']} has ended, and still holds claim {assignment['claim']}"
    for item in scene.objects["GPUClaim"] + scene.objects["ResourceClaim"]:
        owner = at(item, "metadata.labels", {}).get("gpupool.io/pod-uid")
        if owner and owner not in pods:
            yield f"{title(item)} has outlived its pod"

    used = {each["claimUID"] for _, each in scene.assignments() if each.get("handles")}
    for item in scene.objects["Pod"] + scene.objects["NetworkPolicy"]:
        claim = at(item, "metadata.labels", {}).get("servers.gpupool.io/claim-uid")
        if item["metadata"]["namespace"] == SERVERS and claim and claim not in used:
            yield f"{title(item)} serves a claim that no pod uses"


def handles_on(scene: Scene, node: str) -> set[str]:
    """The UIDs of the ResourceClaims that the node's pods name."""
    named = {
        (pod["metadata"]["namespace"], each.get("resourceClaimName"))
        for pod in scene.objects["Pod"]
        if at(pod, "spec.nodeName") == node
        for each in at(pod, "spec.resourceClaims", [])
    }
    return {
        uid(handle)
        for handle in scene.objects["ResourceClaim"]
        if (handle["metadata"]["namespace"], handle["metadata"]["name"]) in named
    }


def check_node_leaks(scene: Scene) -> Iterator[str]:
    """C: each of the agent's files is named after a handle or a slice that is in use there."""
    for node, (path,) in scene.found("file"):
        names = handles_on(scene, node) | {each["slice"] for each in servers_on(scene, node)}
        names |= {each["claimUID"] for where, each in scene.assignments() if where == node}
        if not any(path.removesuffix(".json").endswith(name) for name in names):
            yield f"{path} is left on {node}"


def check_status(scene: Scene) -> Iterator[str]:
    """D: each claim shows what the ledgers have for it."""
    for claim in scene.objects["GPUClaim"]:
        own = [each for _, each in scene.assignments() if each["claimUID"] == uid(claim)]
        booked = in_order([each for each in own if books(each) or each["state"] == "Suspended"])
        shown = [
            (each["gpu"], mib(at(each, "limits.memory")))
            for each in at(claim, "status.allocations", [])
        ]
        if shown != booked:
            yield f"{title(claim)} shows {shown}, and the ledgers have {booked}"


def check_generations(scene: Scene) -> Iterator[str]:
    """D: every edit has been seen."""
    for kind in ("GPUClaim", "GPUPool", "GPUQuota"):
        for item in scene.objects[kind]:
            if at(item, "status.observedGeneration") != item["metadata"]["generation"]:
                yield f"the status of {title(item)} is of an earlier spec"


def versions(scene: Scene) -> set[tuple[str, str]]:
    kinds = ("GPUNode", "GPUClaim", "GPUPool", "GPUQuota", "ResourceClaim")
    items = [item for kind in kinds for item in scene.objects[kind]]
    items += filter(asks_for_gpu, scene.objects["Pod"])
    return {(title(item), item["metadata"]["resourceVersion"]) for item in items}


def check_stillness(earlier: Scene, later: Scene) -> Iterator[str]:
    """D: writes cease."""
    for name in {name for name, _ in versions(earlier) ^ versions(later)}:
        yield f"{name} is still being written"


def explains(claim: Json, *types: str) -> bool:
    return any(
        each["type"] in types and each["status"] == "False" and each["reason"] and each["message"]
        for each in at(claim, "status.conditions", [])
    )


def awaits_edit(claim: Json) -> bool:
    cards, wanted = at(claim, "status.allocations", []), mib(at(claim, "spec.limits.memory"))
    return len(cards) != at(claim, "spec.count", 1) or any(
        wanted and mib(at(card, "limits.memory")) != ceil(wanted) for card in cards
    )


def claims_of(scene: Scene, pod: Json) -> Iterator[Json]:
    standing = pod["metadata"]["namespace"], at(pod, "metadata.labels", {}).get("gpupool.io/claim")
    for claim in scene.objects["GPUClaim"]:
        owner = at(claim, "metadata.labels", {}).get("gpupool.io/pod-uid")
        name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        if owner == uid(pod) or name == standing:
            yield claim


def reasons_to_wait(scene: Scene, pod: Json) -> set[str]:
    """Those that can be true now, so that a Warning of an earlier wait excuses no other."""
    reasons = OF_THE_POD | {
        each["reason"]
        for claim in claims_of(scene, pod)
        for each in at(claim, "status.conditions", [])
        if each["status"] == "False"
    }
    return reasons | {"FailedPrepareDynamicResources"} if at(pod, "spec.nodeName") else reasons


def check_waits(scene: Scene) -> Iterator[str]:
    """E: every wait shows its reason. The scheduler's own Events know nothing of ours."""
    for claim in scene.objects["GPUClaim"]:
        if at(claim, "status.phase") != "Bound" and not explains(claim, "Bound"):
            yield f"{title(claim)} waits, and does not say why"
        elif awaits_edit(claim) and not explains(claim, "Bound", "Resized"):
            yield f"an edit of {title(claim)} waits, and it does not say why"

    told = {
        (at(event, "involvedObject.uid"), event["reason"])
        for event in scene.objects["Event"]
        if event["type"] == "Warning"
    }
    for pod in filter(asks_for_gpu, scene.objects["Pod"]):
        waits = at(pod, "status.phase") == "Pending" and not at(pod, "spec.schedulingGates")
        if waits and not any((uid(pod), each) in told for each in reasons_to_wait(scene, pod)):
            yield f"{title(pod)} waits, and has not been told why"
