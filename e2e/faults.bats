#!/usr/bin/env bats
# The control plane fails; running pods do not notice, and the books stay right.

load helpers

teardown() {
    [[ -z ${REPLICAS-} ]] || kubectl -n "$SYSTEM" scale deployment/gpupool-controller --replicas "$REPLICAS"
    must renew_daemons
    close_namespace
}

stop_controller() {
    REPLICAS=$(kubectl -n "$SYSTEM" get deployment gpupool-controller -o jsonpath='{.spec.replicas}')
    kubectl -n "$SYSTEM" scale deployment/gpupool-controller --replicas 0
    kubectl -n "$SYSTEM" wait --for=delete pods -l app.kubernetes.io/component=controller --timeout=60s
}

start_controller() {
    kubectl -n "$SYSTEM" scale deployment/gpupool-controller --replicas "$REPLICAS"
    daemons_are_ready
}

some_are_bound() { (($(booked_claims) > $1)); }

@test "the controller and an agent are killed while 100 claims fill a card and pods start" {
    local slice index writer
    slice="limits: {memory: 1%, compute: 1}, $(on_card "$BIG" 0)"
    start_signallers
    inline_pod witness 'gpupool.io/memory: 1Gi, gpupool.io/compute: 100' "$(on_node "$OTHER")"
    claim c0 "$slice"
    claim_pod early c0
    running witness
    running early

    # One claim more than the card takes, spread out so that both kills land among them.
    for index in {1..100}; do
        claim_yaml "c$index" "$slice"
        ((index % 10)) || pod_yaml "p$index" "labels: {gpupool.io/claim: c$((index / 10))}" "containers: [$(container main '')]"
    done >"$BATS_TEST_TMPDIR/load.yaml"
    local leader agent
    leader=$(leader_pod) agent=$(agent_pod "$BIG")
    while IFS= read -r line; do
        [[ $line == --- ]] || eventually 60 apply "$line"
    done <"$BATS_TEST_TMPDIR/load.yaml" 3>&- &
    writer=$!
    eventually 60 some_are_bound 25
    signal_daemon KILL "$leader"
    signal_daemon KILL "$agent"
    (($(booked_claims) < 100))
    wait "$writer"

    eventually 60 is 101 bound_count
    local last
    last=$(field gpuclaims '.items[] | select(.status.phase != "Bound").metadata.name')
    waits "$last" WaitingForCapacity 'needs 1 x 1% memory and 1% compute'
    for index in {10..100..10}; do running "p$index"; done
    ledgers_are_sound
    undisturbed witness 1024
    undisturbed early $(($(card "$BIG" 0 .usable) / 100))
    k delete gpuclaim c50
    bound "$last"
}

@test "a leader that is frozen past its lease cannot write when it wakes" {
    start_signallers
    local leader
    leader=$(leader_pod)
    signal_daemon STOP "$leader"
    claim first "$(on_card "$BIG" 0)"
    claim second "$(on_card "$BIG" 0)"
    eventually 60 is 1 bound_count
    signal_daemon CONT "$leader"
    eventually 30 is 1 kubectl -n "$SYSTEM" get pod "$leader" -o 'jsonpath={.status.containerStatuses[0].restartCount}'
    ledgers_are_sound
    invariants_hold

    says 'only the controller that holds the lease' kubectl --as "system:serviceaccount:$SYSTEM:gpupool-controller" \
        patch gpunode "$BIG" --type merge -p '{"spec": {"writer": "deposed", "assignments": []}}'
}

@test "with the controller down, GPU pods are refused, others start, and what ends is released later" {
    inline_pod stays 'gpupool.io/memory: 1Gi'
    inline_pod ends 'gpupool.io/memory: 1Gi'
    apply_example share.yaml
    k rollout status deployment/share --timeout=60s
    running stays
    running ends
    stop_controller

    says 'failed calling webhook "gpupool-controller-must-' inline_pod refused 'gpupool.io/memory: 1Gi'
    apply "$(pod_yaml plain 'labels: {app: plain}' "containers: [$(container main '' 'command: [sleep, 1d]')]")"
    k wait --for=condition=Ready pod/plain --timeout=60s
    k delete pod ends
    k scale deployment/share --replicas 1
    k delete deployment share --cascade=foreground
    claim later 'limits: {memory: 1Gi}'
    undisturbed stays 1024

    start_controller
    bound later
    is 2 booked_claims
    invariants_hold
}

@test "a ledger that is deleted under running pods is rebuilt on the same cards" {
    claim c "limits: {memory: 90%}, $(on_card "$BIG" 1)"
    claim_pod standing c
    inline_pod inline 'gpupool.io/memory: 30Gi' "$(on_node "$BIG")"
    running standing
    running inline
    claim rival "$(on_card "$BIG" 1)"
    waits rival WaitingForCapacity 'carrying slices'
    cards() { assignments | jq -c 'map([.claim, .gpus, .handles]) | sort'; }
    local before
    before=$(cards)

    kubectl delete gpunode "$BIG"
    eventually 30 is "$before" cards
    eventually 10 ledgers_are_sound
    undisturbed inline 30720
}

@test "a pod that is deleted by force frees its card for the next" {
    local card
    card="annotations: {gpupool.io/spec: '{limits: {memory: 100%}, $(on_card "$BIG" 0)}'}"
    apply "$(pod_yaml first "$card" "containers: [$(container main 'gpupool.io/gpu: 1')]")"
    running first
    apply "$(pod_yaml second "$card" "containers: [$(container main 'gpupool.io/gpu: 1')]")"
    told second WaitingForCapacity
    k delete pod first --force --grace-period=0
    running second
    held_to second "$(card "$BIG" 0 .usable)"
}

@test "when nothing changes, nothing is written" {
    quota team 'max: {claims: 1}'
    inline_pod p 'gpupool.io/memory: 1Gi'
    running p
    claim waits 'limits: {memory: 1Gi}'
    waits waits WaitingForQuota 'max.claims 1'
    versions() { kubectl get gpu,resourceclaims -A -o json | jq -c '[.items[].metadata.resourceVersion]'; }
    at_rest() {
        local before
        before=$(versions)
        sleep 7
        is "$before" versions
    }
    eventually 20 at_rest
}

@test "an agent's token writes its own node's status, and nothing else" {
    local token
    token=$(kubectl -n "$SYSTEM" create token gpupool-agent --bound-object-kind Pod --bound-object-name "$(agent_pod "$OTHER")")
    api_authority >"$BATS_TEST_TMPDIR/ca.crt"
    # rehearse PATH PATCH. kubectl would first read the object, which an agent may not.
    rehearse() {
        curl -sS --noproxy 127.0.0.1 --fail-with-body --cacert "$BATS_TEST_TMPDIR/ca.crt" --oauth2-bearer "$token" -X PATCH \
            -H 'Content-Type: application/merge-patch+json' --data "$2" \
            "$(api_server)/apis/gpupool.io/v1alpha1/gpunodes/$1?dryRun=All"
    }
    local report='{"status": {"agentVersion": "another"}}'

    rehearse "$OTHER/status" "$report"
    refuses 'only the GPUNode of the node that its token names' rehearse "$BIG/status" "$report"
    refuses 'cannot patch resource' rehearse "$OTHER" '{"spec": {"assignments": []}}'
    invariants_hold
}

# bats test_tags=soak
@test "a copied manifest, a foreign handle, a node's name and a refusal are in a namespace, and it is deleted" {
    local handle
    inline_pod original 'gpupool.io/memory: 1Gi'
    running original
    handle=$(field pod/original '.spec.resourceClaims[0].resourceClaimName')
    field pod/original '.metadata.name = "copy" | del(.metadata.resourceVersion)' | k create -f -
    apply "$(pod_yaml foreign '' "resourceClaims: [{name: theirs, resourceClaimName: $handle}],
        containers: [{name: main, image: '$IMAGE', command: [sleep, 1d], resources: {claims: [{name: theirs}]}}]")"
    inline_pod named 'gpupool.io/memory: 2Gi' "nodeName: $OTHER"
    running copy
    running named
    k wait --for=condition=Ready pod/foreign --timeout=60s
    run -0 k exec foreign -- ls /dev
    [[ $output != *nvidia* ]]

    k create quota handles --hard count/resourceclaims.resource.k8s.io=3
    becomes 3 quota/handles '.status.used[]'
    inline_pod refused 'gpupool.io/memory: 1Gi'
    told refused 'exceeded quota: handles'
    is 4 booked_claims
    invariants_hold

    kubectl delete namespace "$NS" --timeout=120s
    invariants_hold
    open_namespace
}

# bats test_tags=soak
@test "a Deployment that names a full node waits there with one pod, and starts when there is room" {
    claim all "count: $(field "gpunode/$OTHER" '.status.gpus | length'), selector: {models: [$(card "$OTHER" 0 .model)]}"
    bound all
    apply "{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {selector: {matchLabels: {app: d}},
        template: {metadata: {labels: {app: d}}, spec: {nodeName: $OTHER,
            containers: [$(container main 'gpupool.io/memory: 1Gi')]}}}}"
    local pod
    eventually 30 pod_of d
    pod=$(pod_of d)
    told "$pod" WaitingForCapacity
    invariants_hold --still 10
    is "$pod Pending" field pods '.items[] | "\(.metadata.name) \(.status.phase)"'

    k delete gpuclaim all
    running "$pod"
    is "$OTHER" field "pod/$pod" .spec.nodeName
    invariants_hold
}
