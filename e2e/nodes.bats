#!/usr/bin/env bats
# bats file_tags=soak
# A node fails: its agent, its disk, its kubelet, its driver, its network or its power. These reach
# into the local cluster's nodes, and spare the one that has most cards.

load contention
load remote

STATE=/var/lib/gpupool

setup() {
    cluster_is_local
    open_pool
    find_cpu_node
    record_ledgers
}

teardown() {
    close_pool
    must renew_daemons
    must kubectl delete gpunode "$CPU" --ignore-not-found
    steps_passed
}

on_other() { cluster exec "$OTHER" sh -c "$1"; }
there() { echo "limits: {memory: $2}, $(on_card "$OTHER" "$1")"; }
other_is() { eventually "${2-60}" is "$1" field "gpunode/$OTHER" '.status.conditions[0] | "\(.status) \(.reason)"'; }
other_is_ready() {
    eventually 120 is True field "gpunode/$OTHER" .spec.summary.ready || return
    eventually 60 is 2 field "gpunode/$OTHER" '[.status.gpus[] | select(.healthy)] | length'
}

agent_restarts() { NS=$SYSTEM field "pod/$(agent_pod "$OTHER")" '.status.containerStatuses[0] | "\(.restartCount) \(.ready)"'; }
renew_agent() {
    kubectl -n "$SYSTEM" delete pod "$(agent_pod "$OTHER")"
    eventually 60 is '0 true' agent_restarts
}

@test "a pod that is deleted by force holds memory, and the next starts only once that is free" {
    local most
    most=$(($(card "$BIG" 0 .usable) - 512))
    stubborn first low "$(slice 100 0)"
    worker second low "$(slice 100 0)" 'restartPolicy: Never' "command: [gpu-probe, --allocate, '$most']"
    reach second=WaitingForCapacity
    k delete pod first --force --grace-period=0
    becomes Succeeded pod/second .status.phase
    invariants_hold
}

@test "the agent is killed with its records of pods, health and billing cut short, and comes back once, with every limit" {
    start_signallers
    worker slice low "$(there 0 1Gi)"
    worker whole low "$(on_card "$OTHER" 1)"
    running slice
    running whole
    signal_daemon STOP "$(agent_pod "$OTHER")"
    on_other "truncate --size 7 $STATE/*.json $STATE/handles/*.json"
    signal_daemon KILL "$(agent_pod "$OTHER")"
    eventually 60 is '1 true' agent_restarts

    edit "gpuclaim/$(claim_of slice)" 'spec: {limits: {memory: 2Gi}}'
    worker next low "$(there 0 3Gi)"
    running next
    undisturbed slice 2048
    invariants_hold
    k delete pod slice whole next
    invariants_hold
    is '1 true' agent_restarts
}

@test "the cards of an agent that stays dead are not granted until it is back" {
    start_signallers
    # The kubelet restarts a container at once only the first time.
    signal_daemon KILL "$(agent_pod "$OTHER")"
    eventually 60 is '1 true' agent_restarts
    signal_daemon KILL "$(agent_pod "$OTHER")"
    becomes False "gpunode/$OTHER" .spec.summary.ready
    claim c "$(there 0 1Gi)"
    waits c WaitingForCapacity unhealthy
    bound c
    invariants_hold
}

free_disk() {
    on_other "umount --lazy $STATE"
    renew_agent
}

@test "an agent starts on a full disk, says why a pod cannot, and serves once there is room" {
    afterwards free_disk
    on_other "mount -t tmpfs -o size=64m full $STATE && ! cat /dev/zero >$STATE/filler"
    renew_agent
    worker refused low "$(there 0 1Gi)"
    told refused 'No space left on device'
    invariants_hold

    on_other "rm $STATE/filler"
    worker next low "$(there 0 2Gi)"
    running next
    k delete pod refused next
    invariants_hold
    is '0 true' agent_restarts
}

# describe_cards FILTER: edits the simulator's description, and takes its pods off the nodes.
describe_cards() {
    kubectl -n "$SYSTEM" patch daemonset gpupool-sim --type json \
        -p '[{op: add, path: /spec/template/spec/nodeSelector, value: {e2e.gpupool.io/late: "yes"}}]'
    kubectl -n "$SYSTEM" wait --for=delete pods -l app.kubernetes.io/component=simulator --timeout=60s
    kubectl -n "$SYSTEM" patch configmap gpupool-sim --type merge \
        -p "$(NS=$SYSTEM field configmap/gpupool-sim . | jq -c "{data: (.data | map_values($1))}")"
}
install_drivers() {
    kubectl -n "$SYSTEM" patch daemonset gpupool-sim --type json -p '[{op: remove, path: /spec/template/spec/nodeSelector}]'
    eventually 90 is 3 kubectl -n "$SYSTEM" get daemonset gpupool-sim -o 'jsonpath={.status.numberReady}' || return
    other_is_ready
}
restore_cards() {
    k delete pods --all --grace-period=1 --wait=false
    describe_cards 'sub(" *renumberBy: 1\n"; "")'
    cluster restart-node "$OTHER"
    install_drivers
}

@test "a node reboots with its cards renumbered and its driver late, and a pod gets the same card" {
    local uuid
    uuid=$(card "$OTHER" 0 .uuid)
    worker p low "$(there 0 1Gi)"
    claim neighbour "$(there 1 2Gi)"
    running p

    afterwards restore_cards
    describe_cards "sub(\"  $OTHER:\n\"; \"  $OTHER:\n    renumberBy: 1\n\")"
    cluster restart-node "$OTHER"
    other_is 'False DriverNotFound'
    eventually 120 says FailedPrepareDynamicResources events_of p

    install_drivers
    is "1 $uuid" card "$OTHER" 1 '"\(.index) \(.uuid)"'
    eventually 150 is "$uuid" probe p '.[0].uuid'
    held_to p 1024
    becomes 1 "gpuclaim/$(claim_of p)" '.status.allocations[0].index'
    invariants_hold
}

@test "the kubelet is killed while pods run, start and end" {
    worker stays low "$(there 0 1Gi)"
    worker ends low "$(there 1 1Gi)"
    running stays
    running ends
    worker starts low "$(there 0 2Gi)"
    finish ends
    cluster restart-kubelet "$OTHER"
    worker later low "$(on_card "$OTHER" 1)"

    running starts
    running later
    reach ends=Gone
    undisturbed stays 1024
    invariants_hold
}

# The node's own pods have narrower routes than these.
cut_off() { on_other "ip route ${1-add} blackhole 0.0.0.0/1 && ip route ${1-add} blackhole 10.77.0.1/32"; }
reconnect() {
    cut_off delete || true # the test may have
    other_is_ready
}

@test "a serving node is cut off: its clients get errors, and one that leaves meanwhile stays out" {
    claim c "$REMOTE, $(there 0 2Gi)"
    client stays c
    client leaves c
    ready stays leaves
    page_of leaves >"$BATS_TEST_TMPDIR/page"
    busy stays

    afterwards reconnect
    cut_off
    fails_soon stays
    k delete pod leaves
    eventually 90 is NodeLost field gpuclaim/c '.status.conditions[] | select(.type == "Served").reason'

    reconnect
    eventually 90 inside stays gpu-probe
    eventually 60 refuses "$REFUSED" with_page stays "$BATS_TEST_TMPDIR/page" gpu-probe
    served c Served
    invariants_hold
}

rejoin() {
    kubectl get node "$OTHER" || cluster restart-node "$OTHER"
    eventually 60 daemons_are_ready || return
    other_is_ready
}

@test "a serving node is deleted: its client is evicted and told why, and the claim binds when it is back" {
    claim c "$REMOTE, $(there 0 2Gi)"
    client p c
    ready p

    afterwards rejoin
    kubectl delete node "$OTHER"
    told p 'evicting the pod'
    reach p=Gone
    becomes Pending gpuclaim/c .status.phase

    rejoin
    bound c
    client q c
    ready q
    invariants_hold
}

# switch_under FAULT SECONDS: a card gets the fault as its last slice leaves for a change of mode.
switch_under() {
    stubborn sliced low "$(slice 10 0)"
    override "{node: $BIG, gpu: 0, mode: Physical}"
    worker whole low "$(on 0)"
    reach sliced=Terminating whole=WaitingForModeChange
    inject "$BIG" 0 "$1=1"
    k delete pod sliced --force --grace-period=0
    noted 'Confirming'
    sleep "$2"
    is Pending field "gpuclaim/$(claim_of whole)" .status.phase
    ledgers_are_sound

    inject "$BIG" 0 "$1=0"
    running whole
    invariants_hold
}

@test "a card vanishes during a change of mode, and takes the new one only when it is back" {
    switch_under lost 8
}

@test "NVML hangs during a change of mode, and the card takes the new one only when it answers" {
    switch_under nvml-hangs 35
}
