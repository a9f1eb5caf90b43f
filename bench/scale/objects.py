"""The nodes that exist only in the API, and what is asked of them."""

from __future__ import annotations

import uuid

from api import Api, Object

CARDS = 8
CARD_MIB = 81920
QUARTER = f"{CARD_MIB // 4}Mi"
OURS = "/apis/gpupool.io/v1alpha1"
DRA = "/apis/resource.k8s.io/v1"
REAL_NODE = "gpu-1"
PEER = "peer.bench.gpupool.io"


def node_name(number: int) -> str:
    return f"bench-{number}"


def add_node(api: Api, number: int) -> None:
    """It has no label for its system, so no DaemonSet of ours takes it."""
    name = node_name(number)
    room = {"cpu": "96", "memory": "1Ti", "pods": "110"}
    ready = {"type": "Ready", "status": "True"}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    api.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})
    api.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"taints": None}})


def card(node: str, index: int) -> Object:
    return {
        "uuid": f"GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{node}/{index}')}",
        "index": index,
        "model": "SIM-80GB",
        "memoryMiB": CARD_MIB,
        "reservedMiB": 0,
        "healthy": True,
        "busID": f"00000000:{16 + index:02X}:00.0",
        "computeCapability": "8.0",
        "multiprocessors": 108,
        "links": " ".join("X" if other == index else "NV12" for other in range(CARDS)),
    }


def add_gpunode(api: Api, number: int) -> None:
    """As an agent would report it."""
    name = node_name(number)
    head = {"apiVersion": "gpupool.io/v1alpha1", "kind": "GPUNode", "metadata": {"name": name}}
    status = {"driverVersion": "580.0.0", "gpus": [card(name, i) for i in range(CARDS)]}
    api.call("POST", f"{OURS}/gpunodes", head)
    api.call("PATCH", f"{OURS}/gpunodes/{name}/status", {"status": status})


def add_resource_slice(api: Api, number: int) -> None:
    """The same cards, for Kubernetes' own allocator to share out."""
    name = node_name(number)
    shared = {"allowMultipleAllocations": True, "capacity": {"memory": {"value": f"{CARD_MIB}Mi"}}}
    spec = {
        "driver": PEER,
        "nodeName": name,
        "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{i}", **shared} for i in range(CARDS)],
    }
    api.call("POST", f"{DRA}/resourceslices", {"metadata": {"name": name}, "spec": spec})


def add_quarter_template(api: Api) -> None:
    request = {"deviceClassName": PEER, "capacity": {"requests": {"memory": QUARTER}}}
    claim = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": request}]}}}
    api.call("POST", f"{DRA}/deviceclasses", {"metadata": {"name": PEER}, "spec": {}})
    api.call(
        "POST",
        f"{DRA}/namespaces/default/resourceclaimtemplates",
        {"metadata": {"name": "quarter"}, "spec": claim},
    )


def pod(name: str, contender: str) -> Object:
    container: Object = {"name": "main", "image": "none", "resources": {}}
    spec: Object = {"containers": [container]}
    if contender == "gpupool":
        container["resources"] = {"limits": {"gpupool.io/memory": QUARTER}}
    elif contender == "native":
        container["resources"] = {"claims": [{"name": "gpu"}]}
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": "quarter"}]
    return {"metadata": {"name": name}, "spec": spec}


def real_pod(name: str, command: list[str] | None = None) -> Object:
    """It runs, with a small slice of a simulated card on a node that is cordoned for all others."""
    limits = {"gpupool.io/memory": "1Gi", "gpupool.io/compute": "2"}
    container = {
        "name": "main",
        "image": "gpupool-sample:dev",
        "command": command,
        "resources": {"limits": limits},
    }
    spec = {
        "containers": [container],
        "nodeSelector": {"kubernetes.io/hostname": REAL_NODE},
        "tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}],
        "terminationGracePeriodSeconds": 1,
    }
    return {"metadata": {"name": name}, "spec": spec}


def claim(name: str) -> Object:
    return {
        "apiVersion": "gpupool.io/v1alpha1",
        "kind": "GPUClaim",
        "metadata": {"name": name},
        "spec": {"limits": {"memory": QUARTER}},
    }
