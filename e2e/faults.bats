#!/usr/bin/env bats
# The control plane fails; running pods do not notice, and the books stay right.

load helpers

teardown() {
    [[ -z ${REPLICAS-} ]] || kubectl -n "$SYSTEM" scale deployment/gpupool-controller --replicas "$REPLICAS"
    # Fresh pods, so that the kubelet's back-off after a kill does not carry into the next test.
    kubectl -n "$SYSTEM" get pods -o json |
        jq -r '.items[] | select(.status.containerStatuses[0].restartCount > 0).metadata.name' |
        xargs -r kubectl -n "$SYSTEM" delete pod
    daemons_are_ready
    close_namespace
}

undisturbed() {
    is 'true 0' field "pod/$1" '.status.containerStatuses[0] | "\(.ready) \(.restartCount)"'
    held_to "$@"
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

bound_count() { field gpuclaims '[.items[] | select(.status.phase == "Bound")] | length'; }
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
    eventually 10 ledgers_are_sound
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
