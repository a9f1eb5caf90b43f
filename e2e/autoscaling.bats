#!/usr/bin/env bats
# Stand-ins and anchors under the real scheduler. No autoscaler runs: a node "comes" by getting the
# label of the node type.

load helpers

CHART=$BATS_TEST_DIRNAME/../charts/gpupool
TYPE_LABEL=e2e.gpupool.io/type
OF_TYPE="nodeSelector: {$TYPE_LABEL: bought}"

set_autoscaling() {
    helm upgrade gpupool "$CHART" --namespace "$SYSTEM" --reuse-values --set-json "autoscaling=$1"
    kubectl -n "$SYSTEM" rollout status deployment/gpupool-controller --timeout=120s
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || kubectl -n gpupool-autoscaling get pods -o wide
    must kubectl label nodes --all "$TYPE_LABEL-"
    [[ -n ${BATS_TEST_COMPLETED-} ]] || set_autoscaling '{"enabled": false, "nodeTypes": []}'
    close_namespace
}

comes() { kubectl label node "$1" "$TYPE_LABEL=bought"; }

# ours COMPONENT: for each such pod, its node and phase, or the scheduler's verdict.
ours() {
    kubectl -n gpupool-autoscaling get pods -l "app.kubernetes.io/component=$1" -o json | jq -r '[.items[] |
        if .spec.nodeName then "\(.spec.nodeName):\(.status.phase)" else .status.conditions[0].reason end] |
        sort | join(" ")'
}
are() { eventually 30 is "$2" ours "$1"; }
stand_in_uids() {
    kubectl -n gpupool-autoscaling get pods -l app.kubernetes.io/component=stand-in -o 'jsonpath={..uid}'
}
is_gone() { [[ -z $(kubectl get namespace gpupool-autoscaling --ignore-not-found) ]]; }

@test "a stand-in asks for each node that would help, until it works, and nothing outlasts the setting" {
    local starting uids
    starting=$(kubectl get nodes -l '!gpupool.io/gpu.count' -o 'jsonpath={.items[0].metadata.name}')
    set_autoscaling "$(jq -nc --arg key "$TYPE_LABEL" '{enabled: true, nodeTypes: [{name: "bought",
        nodeSelector: {($key): "bought"}, model: "any", count: 1, memoryMiB: 16384}]}')"
    comes "$OTHER"
    claim standing "count: $(field "gpunode/$OTHER" '.status.gpus | length'),
        selector: {uuids: $(field "gpunode/$OTHER" '[.status.gpus[].uuid] | tojson')}"
    bound standing

    quota none "max: {claims: 1}"
    for name in a b c; do inline_pod "$name" 'gpupool.io/memory: 8Gi' "$OF_TYPE"; done
    eventually 30 is 3 field gpuquota/none .status.pending
    are anchor "$OTHER:Running"
    sleep 3 # longer than a review takes to come
    is '' ours stand-in

    # Three slices need two nodes, and the one that is there will not do.
    k delete gpuquota none
    are stand-in 'Unschedulable Unschedulable'
    uids=$(stand_in_uids)

    # A node with no cards yet takes one. Neither that nor a new leader asks for more.
    comes "$starting"
    are stand-in "Unschedulable $starting:Running"
    kubectl -n "$SYSTEM" delete pod "$(leader_pod)"
    claim probe "limits: {memory: 1Ti}"
    waits probe NoMatchingGPU 'too small'
    sleep 3
    is "$uids" stand_in_uids
    refuses 'only gpupool creates pods' kubectl -n gpupool-autoscaling create -f - <<<"$(
        kubectl -n gpupool-autoscaling get pods -o json | jq '.items[0] | {apiVersion, kind, spec, metadata: {name: "x"}}')"

    comes "$BIG"
    k wait --for=condition=Ready pods a b c --timeout=60s
    are stand-in ''
    are anchor "$(printf '%s:Running\n' "$BIG" "$OTHER" | sort | xargs)"
    k delete gpuclaim standing
    are anchor "$BIG:Running"

    set_autoscaling '{"enabled": false, "nodeTypes": []}'
    eventually 60 is_gone
}
