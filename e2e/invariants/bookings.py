"""Invariant A: no card is granted beyond its limits, and no quota is exceeded."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from scene import Json, Scene, at, mib, title

Share = tuple[Json, Json]  # an assignment, and its entry for one card


def books(assignment: Json) -> bool:
    return assignment.get("state") not in ("Reserved", "Suspended")


def amounts(assignment: Json, gpu: Json) -> Counter[str]:
    limit = max(gpu.get("memoryLimitMiB", 0), gpu.get("heldMiB", 0))
    request = max(gpu.get("memoryRequestMiB", 0), gpu.get("heldFirmMiB", 0))
    return Counter(
        memory=limit,
        resident=request if gpu.get("spills") else limit,
        compute=gpu.get("computeRequest", 0),
        whole=assignment["mode"] == "Physical",
        users=1,
    )


def add_up(shares: Iterable[Share]) -> Counter[str]:
    """On each card, the stages of a grant count as their peak, and stage 0 runs beside all."""
    grants: dict[tuple[str, str], dict[int, Counter[str]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for assignment, gpu in shares:
        stages = grants[assignment["grant"], gpu["uuid"]]
        stages[assignment.get("stage", 0)] += amounts(assignment, gpu)

    total: Counter[str] = Counter()
    for stages in grants.values():
        total += stages.pop(0, Counter())
        peak: Counter[str] = Counter()
        for stage in stages.values():
            peak |= stage
        total += peak
    return total


def shares_of(assignments: Iterable[Json]) -> list[Share]:
    return [(each, gpu) for each in filter(books, assignments) for gpu in each["gpus"]]


def check_card(card: Json, shares: list[Share], pool: Json) -> Iterator[str]:
    booked = add_up(shares)
    usable = card["memoryMiB"] - card.get("reservedMiB", 0)
    limits = {"resident": usable}
    if pool:
        limits["memory"] = usable * at(pool, "spec.oversubscription.memoryPercent", 100) / 100
        limits["compute"] = at(pool, "spec.oversubscription.computePercent", 100)
        limits["users"] = at(pool, "spec.maxClaimsPerGPU", 100)
    if booked["whole"]:
        limits["users"] = 1
    for name, limit in limits.items():
        if booked[name] > limit:
            yield f"card {card['uuid']} is overbooked: {name} {booked[name]} of {limit:g}"


def cards_of(nodes: Iterable[Json]) -> dict[str, Json]:
    return {card["uuid"]: card for node in nodes for card in at(node, "status.gpus", [])}


def check_cards(scene: Scene, cards: dict[str, Json]) -> Iterator[str]:
    pools = {pool["metadata"]["name"]: pool for pool in scene.objects["GPUPool"]}
    for node in scene.objects["GPUNode"]:
        shares = shares_of(at(node, "spec.assignments", []))
        for uuid in {gpu["uuid"] for _, gpu in shares} & cards.keys():
            own = [share for share in shares if share[1]["uuid"] == uuid]
            yield from check_card(cards[uuid], own, pools.get(at(node, "spec.summary.pool")))


def covers(quota: Json, assignment: Json, gpu: Json) -> bool:
    model, pool = gpu.get("model", "").lower(), assignment.get("pool")
    return (
        assignment["namespace"] == quota["metadata"]["namespace"]
        and at(quota, "spec.pool", pool) == pool
        and any(fnmatchcase(model, each.lower()) for each in at(quota, "spec.models", ["*"]))
    )


def check_quotas(scene: Scene) -> Iterator[str]:
    # A claim that moves stands in two ledgers for a moment, and can use only one.
    once = {place_of(each): each for _, each in scene.assignments() if books(each)}
    for quota in scene.objects["GPUQuota"]:
        shares = [share for share in shares_of(once.values()) if covers(quota, *share)]
        used = add_up(shares)
        used["claims"] = len({assignment["claimUID"] for assignment, _ in shares})
        for name, most in at(quota, "spec.max", {}).items():
            limit = mib(most) if name == "memory" else int(str(most).rstrip("%"))
            if limit is not None and used[name] > limit:
                yield f"{title(quota)} is exceeded: {name} {used[name]} of {limit:g}"


def place_of(assignment: Json) -> tuple[str, int]:
    return assignment["claimUID"], at(assignment, "leg.first", 0)


def check_bookings(scene: Scene) -> Iterator[str]:
    """These hold at every moment."""
    yield from check_cards(scene, cards_of(scene.objects["GPUNode"]))
    yield from check_quotas(scene)


def check_duplicates(scene: Scene) -> Iterator[str]:
    """This holds at rest."""
    seen = set()
    for _, assignment in scene.assignments():
        if place_of(assignment) in seen and assignment.get("state") != "Reserved":
            yield f"claim {assignment['claim']} is booked twice"
        seen.add(place_of(assignment))


def check_history(events: Iterable[Json], now: Scene) -> Iterator[str]:
    """Every state that the ledgers have been in, under the present pools and quotas.

    A card that its node does not list, as after the GPUNode was deleted, counts as last seen.
    """
    nodes, cards, booked = {}, cards_of(now.objects["GPUNode"]), set()
    for event in events:
        name = event["object"]["metadata"]["name"]
        nodes[name] = event["object"]
        if event["type"] == "DELETED":
            del nodes[name]
        cards |= cards_of([event["object"]])
        booked |= {gpu["uuid"] for _, gpu in shares_of(at(event, "object.spec.assignments", []))}
        then = Scene(defaultdict(list, now.objects, GPUNode=list(nodes.values())))
        for breach in (*check_cards(then, cards), *check_quotas(then)):
            yield f"for a while, {breach}"
    for uuid in booked - cards.keys():
        yield f"card {uuid} was booked, and no node has listed it"
