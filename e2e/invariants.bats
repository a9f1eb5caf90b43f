#!/usr/bin/env bats
# The checker of the invariants finds a breach of each. They are planted in the real cluster, while
# the proxy keeps the controller from mending them.

load proxy

# finds TEXT...
finds() {
    local text
    run -1 breaches
    for text; do [[ $output == *"$text"* ]] || fail "expected \"$text\" in: $output" || return; done
}

# rewrite_ledger FILTER: of BIG's assignments.
rewrite_ledger() {
    edit "gpunode/$BIG" "$(field "gpunode/$BIG" "{spec: {assignments: (.spec.assignments | $1)}} | tojson")"
}

@test "the checker finds a planted double booking, also after it has been undone" {
    quota team 'max: {claims: 2}'
    claim first "$(on 0)"
    claim second "$(on 1)"
    booked "first:Bound:$(card "$BIG" 0 .usable) second:Bound:$(card "$BIG" 1 .usable)"
    comes_to_rest
    fault refuse write

    rewrite_ledger "map(.gpus[0] += {uuid: \"${CARDS[0]}\", computeRequest: 100})"
    finds "A: card ${CARDS[0]} is overbooked: users 2 of 1" "A: card ${CARDS[0]} is overbooked: memory" \
        "A: card ${CARDS[0]} is overbooked: compute 200" 'D: GPUClaim second shows'
    run -1 ledgers_are_sound

    rewrite_ledger "map(select(.claim == \"second\").gpus[0].uuid = \"${CARDS[1]}\")"
    ledgers_are_sound
    finds "A: for a while, card ${CARDS[0]} is overbooked"
    refuses "A: for a while, card ${CARDS[0]} is overbooked" never_overbooked

    rewrite_ledger ". + [.[0] | .grant = \"copy\" | .gpus[0].uuid = \"${CARDS[2]}\"]"
    quota team 'max: {claims: 1}'
    finds 'is booked twice' 'A: GPUQuota team is exceeded: claims 2 of 1' 'D: the status of GPUQuota team is of an earlier'
}

@test "the checker finds a GPU with no grant, a leak, a write that goes on and a silent wait" {
    worker p low "limits: {memory: 1Gi}, $(on 0)"
    worker ended low "limits: {memory: 1Gi}, $(on 0)"
    claim gone "limits: {memory: 1Gi}, $(on 0)"
    claim edited "limits: {memory: 1Gi}, $(on 0)"
    running p
    running ended
    bound edited
    comes_to_rest
    fault refuse 'write|event'

    k delete gpuclaim gone
    k delete pod ended --grace-period=1
    edit gpuclaim/edited 'spec: {limits: {memory: 2Gi}}'
    claim silent ''
    inline_pod untold 'gpupool.io/memory: 1Gi'
    rewrite_ledger 'map(select(.handles[0].pod != "p"))'
    finds 'B: main of Pod p sees' 'C: claim gone is gone, and still booked' 'C: pod ended has ended, and still holds' \
        'E: GPUClaim silent waits, and does not say why' 'E: an edit of GPUClaim edited waits' 'E: Pod untold waits'
    if cluster_is_local; then
        local spec=/run/cdi/gpupool-planted.json
        afterwards cluster exec "$BIG" rm -f "$spec"
        cluster exec "$BIG" sh -c "echo { >$spec"
        finds "has a card of $BIG with no grant" 'C: /var/lib/gpupool/slices/' "B: $spec on $BIG is no whole CDI spec"
    fi

    while k annotate gpuclaim silent --overwrite "touched=$RANDOM"; do sleep 0.2; done >/dev/null 2>&1 3>&- &
    finds 'D: GPUClaim silent is still being written'
    k delete gpuclaim silent
}
