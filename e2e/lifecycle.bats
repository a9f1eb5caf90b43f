#!/usr/bin/env bats
# Upgrading, rolling back, evicting, removing and reinstalling gpupool, under its tenants.

load helpers
load release

setup() {
    open_namespace
    save_release
}

teardown() {
    [[ -z ${CORDONED-} ]] || must xargs kubectl uncordon <<<"$CORDONED"
    must restore_release
    must daemons_are_ready
    close_namespace
}

# daemons FILTER: of each controller and agent that is not on its way out.
daemons() {
    kubectl -n "$SYSTEM" get pods -l 'app.kubernetes.io/component in (controller, agent)' -o json |
        jq -r ".items[] | select(.metadata.deletionTimestamp | not) | $1"
}

# The containers of the tenants' pods and of their servers. A restart gives a container a new ID.
gpu_containers() {
    { k get pods -o json && kubectl -n gpupool-servers get pods -l "servers.gpupool.io/namespace=$NS" -o json; } |
        jq -r '.items[].status.containerStatuses[] | select(.state.running).containerID'
}

# rolls COMMAND...: it replaces every daemon, and no container that has a GPU.
rolls() {
    local old containers
    old=$(daemons .metadata.uid) containers=$(gpu_containers)
    "$@"
    release_is_ready
    is 0 grep -cFx "$old" <<<"$(daemons .metadata.uid)"
    is "$containers" gpu_containers
}

resize() {
    edit "gpuclaim/$(claim_of "$1")" "{\"spec\": {\"limits\": {\"memory\": \"$2Mi\"}}}"
    eventually 30 is "$2" probe "$1" '.[0].totalMiB'
    held_to "$@"
}

grants() { assignments | jq -c --arg ns "$NS" 'map(select(.namespace == $ns) | [.claimUID, .grant, .gpus]) | sort'; }

cluster_objects() {
    local kinds=({mutating,validating}webhookconfigurations validatingadmissionpolic{ies,ybindings}
        clusterroles clusterrolebindings deviceclasses priorityclasses namespaces)
    kubectl get "$(IFS=, && echo "${kinds[*]}")" -o json |
        jq -r --arg own "$SYSTEM" '.items[] | select(.metadata.name | contains("gpupool") and . != $own) |
            "\(.kind)/\(.metadata.name)"' | xargs
}

# A Deployment that asks for no GPU, and has the node's files at /host.
plain_deployment() {
    local main
    main=$(container main '' 'command: [sleep, 1d], volumeMounts: [{name: host, mountPath: /host, readOnly: true}]')
    apply "{apiVersion: apps/v1, kind: Deployment, metadata: {name: plain}, spec: {
        selector: {matchLabels: {app: plain}}, template: {metadata: {labels: {app: plain}}, spec: {
            nodeName: $1, containers: [$main], volumes: [{name: host, hostPath: {path: /}}]}}}}"
    k rollout status deployment/plain --timeout=60s
}

# host_is_clean AGENT_VALUES: no socket of ours, no CDI spec and no mount.
host_is_clean() {
    local kubelet cdi state files mounts
    read -r kubelet cdi state < <(jq -r '[.kubeletDir, .cdiDir, .stateDir] | map("/host" + .) | join(" ")' <<<"$1")
    files=$(k exec deployment/plain -- ls "$kubelet/plugins_registry" "${cdi/\/var\/run//run}")
    mounts=$(k exec deployment/plain -- cat /proc/mounts)
    [[ $files != *gpupool* && $mounts != *"$state/"* ]] || fail "left on the host: $files $mounts"
}

@test "an upgrade and a rollback replace every daemon and no GPU pod, and limits hold" {
    inline_pod slice 'gpupool.io/memory: 1Gi, gpupool.io/compute: 20'
    inline_pod whole 'gpupool.io/gpu: 1'
    apply_example remote.yaml
    running slice
    running whole
    running remote
    is 4 wc -l <<<"$(gpu_containers)"

    rolls release upgrade "$CHART" --reset-then-reuse-values --set logLevel=debug,remote.server.sharedMemory=2Gi
    held_to slice 1024
    held_to remote 4096
    resize slice 2048

    rolls release rollback
    held_to slice 2048
    resize remote 3072
    invariants_hold
}

@test "one controller can be evicted, the second cannot, and it serves alone" {
    evict() {
        kubectl create --raw "/api/v1/namespaces/$SYSTEM/pods/$1/eviction" -f - \
            <<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"}}"
    }
    local leader follower
    leader=$(leader_pod)
    follower=$(daemons 'select(.spec.containers[0].name == "controller").metadata.name' | grep -vFx "$leader")
    # So that no replacement starts.
    CORDONED=$(field nodes '.items[] | select(.spec.unschedulable | not).metadata.name')
    xargs kubectl cordon <<<"$CORDONED"

    eventually 30 evict "$leader"
    refuses 'disruption budget' evict "$follower"
    eventually 30 is "$follower" leader_pod
    inline_pod p 'gpupool.io/memory: 1Gi'
    eventually 30 claim_of p
}

@test "an uninstall leaves nothing in the way, and plain manifests reinstall, find the claims and do not drift" {
    local tenant=$NS-tenant manifests=$BATS_TEST_TMPDIR/manifests.yaml before agent
    agent=$(helm --namespace "$SYSTEM" get values gpupool --all -o json | jq .agent)
    kubectl create namespace "$tenant"
    NS=$tenant claim left 'limits: {memory: 1Gi}'
    NS=$tenant quota team 'max: {claims: 5}'
    claim standing 'limits: {memory: 3Gi}'
    inline_pod stays 'gpupool.io/memory: 1Gi' "$(on_node "$OTHER")"
    inline_pod ends 'gpupool.io/memory: 1Gi' "$(on_node "$BIG")"
    running stays
    running ends
    k delete pod ends
    NS=$tenant bound left
    eventually 30 is 2 booked_claims
    before=$(grants)

    release uninstall --wait
    kubectl -n "$SYSTEM" wait --for=delete pods -l app.kubernetes.io/name=gpupool --timeout=60s
    kubectl delete namespace "$tenant" --wait=false
    plain_deployment "$BIG"
    host_is_clean "$agent"
    is "$(echo ValidatingAdmissionPolicy{,Binding}/gpupool-lease-anchor)" cluster_objects
    is '[]' jq -c '[.items[].metadata.finalizers[]?]' <<<"$(kubectl get gpu -A -o json)"
    held_to stays 1024
    kubectl wait --for=delete "namespace/$tenant" --timeout=60s

    # Helm would adopt what it has kept. It gets the release back in the teardown.
    release install "$CHART" --values "$SAVED_VALUES" --dry-run=server >/dev/null
    release template "$CHART" --values "$SAVED_VALUES" --no-hooks >"$manifests"
    kubectl apply -f "$manifests"
    release_is_ready
    eventually 30 claim_pod new standing
    running new
    held_to new 3072
    is "$before" grants
    resize stays 2048
    NS=$tenant eventually 30 is 0 booked_claims
    ledgers_are_sound

    # Both ways that GitOps tools compare, now that the controller has filled in its certificate.
    kubectl diff -f "$manifests"
    kubectl diff -f "$manifests" --server-side --force-conflicts --field-manager gitops
}
