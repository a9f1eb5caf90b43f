"""What the checker sees of a cluster, and how it looks: with kubectl, and a shell on each node."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = Any

SERVERS = "gpupool-servers"
HERE = Path(__file__).parent
BOOKS = "gpunodes,gpuclaims,gpupools,gpuquotas"
UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}


def at(value: Json, path: str, default: Json = None) -> Json:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return default if value is None else value


def uid(item: Json) -> str:
    return str(item["metadata"]["uid"])


def title(item: Json) -> str:
    return f"{item['kind']} {item['metadata']['name']}"


def mib(quantity: object) -> float | None:
    """None for what is no size, such as a share."""
    match = re.fullmatch(r"([\d.]+)([A-Za-z]*)", str(quantity))
    return float(match[1]) * UNITS[match[2]] / 2**20 if match else None


def asks_for_gpu(pod: Json) -> bool:
    return any(claim["name"] == "gpupool" for claim in at(pod, "spec.resourceClaims", []))


def has_ended(pod: Json) -> bool:
    return at(pod, "status.phase") in ("Succeeded", "Failed")


@dataclass
class Scene:
    objects: dict[str, list[Json]]  # by kind
    probes: dict[tuple[str, str], Json] = field(default_factory=dict)  # by pod's UID and container
    findings: dict[str, list[list[str]]] = field(default_factory=dict)  # of node.sh, by node

    def assignments(self) -> Iterator[tuple[str, Json]]:
        for node in self.objects["GPUNode"]:
            for assignment in at(node, "spec.assignments", []):
                yield node["metadata"]["name"], assignment

    def uids(self, kind: str) -> set[str]:
        return {uid(item) for item in self.objects[kind]}

    def found(self, what: str) -> Iterator[tuple[str, list[str]]]:
        for node, lines in self.findings.items():
            yield from ((node, line[1:]) for line in lines if line[0] == what)


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def look_at_api(kinds: str) -> Scene:
    objects = defaultdict(list)
    for item in json.loads(output("kubectl", "get", kinds, "-A", "-o", "json"))["items"]:
        objects[item["kind"]].append(item)
    return Scene(objects)


def probe(pod: Json, container: str) -> Json:
    """The cards that a CUDA program finds in the container, or else its complaint."""
    where = ["-n", pod["metadata"]["namespace"], pod["metadata"]["name"], "-c", container]
    command = ["kubectl", "exec", *where, "--", "gpu-probe", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    return json.loads(result.stdout) if result.returncode == 0 else result.stderr.strip()


def search(node: str) -> list[list[str]]:
    text = output(HERE.parent / "cluster", "exec", node, "sh", str(HERE / "node.sh"))
    return [line.split() for line in text.splitlines()]


def running_gpu_containers(scene: Scene) -> Iterator[tuple[Json, str]]:
    for pod in filter(asks_for_gpu, scene.objects["Pod"]):
        if pod["metadata"]["namespace"] == SERVERS:
            continue
        statuses = at(pod, "status.initContainerStatuses", [])
        statuses = statuses + at(pod, "status.containerStatuses", [])
        running = {status["name"] for status in statuses if at(status, "state.running")}
        for container in at(pod, "spec.initContainers", []) + pod["spec"]["containers"]:
            if container["name"] in running and at(container, "resources.claims"):
                yield pod, container["name"]


def look_everywhere(on_nodes: bool) -> Scene:
    scene = look_at_api(f"{BOOKS},nodes,pods,resourceclaims,networkpolicies,events")
    containers = list(running_gpu_containers(scene))
    nodes = [node["metadata"]["name"] for node in scene.objects["Node"] if on_nodes]
    with ThreadPoolExecutor() as pool:
        scene.findings = dict(zip(nodes, pool.map(search, nodes), strict=True))
    # One at a time, since each takes a context out of a claim that others may share.
    scene.probes = {(uid(pod), name): probe(pod, name) for pod, name in containers}
    return scene


def read_history(path: Path) -> Iterator[Json]:
    """The events of a watch, one on a line. The last may be unfinished."""
    for line in path.read_text().splitlines(keepends=True):
        if line.endswith("\n"):
            yield json.loads(line)
