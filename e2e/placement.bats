#!/usr/bin/env bats
# Which cards a claim gets.

load contention

cards_of() { field "gpuclaim/$1" '[.status.allocations[].index] | sort | join(" ")'; }

# links CLAIM: the link between its two cards.
links() {
    local first second
    read -r first second < <(cards_of "$1")
    card "$(field "gpuclaim/$1" '.status.allocations[0].node')" "$first" ".links | split(\" \")[$second]"
}

@test "two cards land on an NVLink pair, and Required waits for one where Preferred settles" {
    [[ $(card "$BIG" 0 .links) == 'X NV'*' '[!N]*' '* ]] || fail "node $BIG lacks the local cluster's two pairs"
    claim first "$(on 0)"
    bound first
    inline_pod pair 'gpupool.io/gpu: 2'
    running pair
    is '2 3' cards_of "$(claim_of pair)"
    says NV links "$(claim_of pair)"
    is 2 probe pair length
    finish pair

    claim second "$(on 2)"
    bound second
    claim settles "count: 2, $(on 1 3)"
    bound settles
    k delete gpuclaim settles
    claim insists "count: 2, topology: Required, $(on 0 1 2 3)"
    waits insists WaitingForCapacity 'fastest kind of link'
    k delete gpuclaim first
    bound insists
    is '0 1' cards_of insists
}

@test "Pack fills a card and then its linked partner, and Spread takes an empty card" {
    local any
    any=$(on 0 1 2 3)
    claim a "limits: {memory: 60%}, $(on 3)"
    bound a
    claim b "limits: {memory: 30%}, $any"
    eventually 30 is 3 cards_of b
    claim c "limits: {memory: 60%}, $any"
    eventually 30 is 2 cards_of c
    edit_pool 'placement: Spread'
    claim d "limits: {memory: 1%}, $any"
    eventually 30 is 0 cards_of d
}

@test "kubectl gpupool simulate replays a trace, and names the line of a bad one" {
    cd "$BATS_TEST_TMPDIR"
    local simulate=(kubectl gpupool simulate --nodes "$EXAMPLES/trace/nodes.csv" --seeds 2)
    printf 'Pods\r\nCPU_MILLI;memory_mib;num_gpu;gpu_milli\r\n1000;1024;1;400\r\n' >pods.csv
    "${simulate[@]}" --pods pods.csv -o json >result.json
    is '80 true' jq -r '"\(.allocatedPercent + 0) \(.decisionMicroseconds > 0)"' result.json
    says 'Allocated:' "${simulate[@]}" --pods "$EXAMPLES/trace/pods.csv"

    echo '1000;1024;1;half' >>pods.csv
    refuses 'pods.csv: line 4: gpu_milli is "half"' "${simulate[@]}" --pods pods.csv
    refuses '--pods is needed' "${simulate[@]}"
}
