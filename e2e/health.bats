#!/usr/bin/env bats
# Cards fall ill, vanish and return, and the agent says so. These need the simulated driver.

load helpers
load cards

teardown() {
    [[ -z ${WATCHER-} ]] || kill "$WATCHER"
    must mend_cards
    close_namespace
}

works_on() {
    is 'true 0' field "pod/$1" '.status.containerStatuses[0] | "\(.ready) \(.restartCount)"'
    k exec "$1" -- gpu-probe --allocate 1
}

version_of() { field "gpunode/$1" .metadata.resourceVersion; }

# The whole of a node's list of cards, at each write.
watch_cards() {
    kubectl get "gpunode/$1" --watch -o jsonpath='{.status.gpus}{"\n"}' >"$BATS_TEST_TMPDIR/cards" 3>&- &
    WATCHER=$!
    eventually 10 test -s "$BATS_TEST_TMPDIR/cards"
}

@test "each card has its multiprocessors, NUMA node and links" {
    is '108 0' card gpu-1 3 '"\(.multiprocessors) \(.numaNode)"'
    is 'X NV1 PHB PHB/NV1 X PHB PHB/PHB PHB X NV1/PHB PHB NV1 X' field gpunode/gpu-1 '[.status.gpus[].links] | join("/")'
    is 'X PHB/PHB X' field gpunode/gpu-2 '[.status.gpus[].links] | join("/")'
}

@test "an Xid closes a card until its recheck, and a program's own Xid does not" {
    claim steady "limits: {memory: 1Gi}, $(on_card "$BIG" 0)"
    claim_pod steady steady
    claim idle "limits: {memory: 1Gi}, $(on_card "$BIG" 1)"
    bound idle
    running steady

    inject "$BIG" 0 xid=31
    inject "$BIG" 1 xid=74
    eventually 10 says 'Xid 74 (NVLink error); it returns after' card "$BIG" 1 .problem
    is healthy health "$BIG" 0
    told idle 'is unhealthy: Xid 74'
    turns "$BIG" 1 healthy
    works_on steady
}

@test "a card is lost and comes back, and a new agent in between changes no card's report" {
    local before home lost
    claim mover "limits: {memory: 1Gi}, selector: {uuids: [$(card "$BIG" 2 .uuid), $(card "$BIG" 3 .uuid)]}"
    bound mover
    home=$(field gpuclaim/mover '.status.allocations[0].gpu')
    lost=$(field "gpunode/$BIG" ".status.gpus[] | select(.uuid == \"$home\").index")
    before=$(card "$BIG" "$lost" tojson)
    inject "$BIG" 1 outsider-mib=512
    inject "$BIG" 0 ecc=1
    eventually 10 says 'uncorrectable ECC' card "$BIG" 0 .problem
    inject "$BIG" "$lost" lost=1
    turns "$BIG" "$lost" lost
    is "$(jq -r .links <<<"$before")" card "$BIG" "$lost" .links
    becomes "$(card "$BIG" $((5 - lost)) .uuid)" gpuclaim/mover '.status.allocations[0].gpu'
    told mover 'since its GPU is lost'
    turns "$BIG" 0 healthy
    eventually 10 is 512 card "$BIG" 1 .outsiderMiB

    watch_cards "$BIG"
    kubectl -n "$SYSTEM" delete pod "$(agent_pod "$BIG")"
    daemons_are_ready
    becomes '3 of 4 GPUs are healthy' "gpunode/$BIG" '.status.conditions[0].message'
    is 1 jq -s 'unique | length' "$BATS_TEST_TMPDIR/cards"

    inject "$BIG" 1 outsider-mib=0
    inject "$BIG" "$lost" lost=0
    turns "$BIG" "$lost" healthy
    is "$before" card "$BIG" "$lost" tojson
}

@test "an outsider's memory is not sold, and a card in MIG mode is left out" {
    local rest version
    rest=$(($(card "$OTHER" 0 .usable) - 1024))
    inject "$OTHER" 0 outsider-mib=1000
    inject "$OTHER" 1 mig=1
    eventually 10 is 1024 card "$OTHER" 0 .outsiderMiB
    eventually 10 is 'MIG mode is on' card "$OTHER" 1 .problem

    claim much "limits: {memory: $((rest + 1))Mi}, $(on_card "$OTHER" 0)"
    claim mig "limits: {memory: 1Gi}, $(on_card "$OTHER" 1)"
    waits much WaitingForCapacity "largest gap $rest MiB"
    waits mig WaitingForCapacity unhealthy

    # A reading passes, in which the outsider has moved a little.
    becomes true "gpunode/$OTHER" '.status.observedGeneration == .metadata.generation'
    version=$(version_of "$OTHER")
    inject "$OTHER" 0 outsider-mib=900
    sleep 6
    is "$version" version_of "$OTHER"

    inject "$OTHER" 0 outsider-mib=0
    inject "$OTHER" 1 mig=0
    bound mig
    bound much
}
