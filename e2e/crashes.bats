#!/usr/bin/env bats
# The controller dies, or hears no reply, at each write of each thing that it does. No test knows
# how many writes there are, or their order.

load proxy

# Each operation sets its scene, calls `strike`, acts, and waits for the one right end.
strike() {
    eventually 30 ledgers_are_sound
    forget_requests
    fault "${FAULT[@]}"
}

grant() {
    quota team 'max: {memory: 1Gi}'
    strike
    worker p low "limits: {memory: 1Gi}, $(on 0)"
    running p
    booked p:Bound:1024
    becomes '1Gi 1' gpuquota/team '.status.used | "\(.memory) \(.claims)"'
}

release() {
    claim old "$(on 0)"
    claim_pod p old
    running p
    claim heir "limits: {memory: 1Gi}, $(on 0)"
    waits heir WaitingForCapacity 'taken whole'
    strike
    k delete gpuclaim old
    booked heir:Bound:1024
    reach p=Gone
}

resize() {
    quota team 'max: {memory: 4Gi}'
    claim shrinks "limits: {memory: 3Gi}, $(on 0)"
    claim grows "limits: {memory: 1Gi}, $(on_card "$OTHER" 0)"
    claim_pod p shrinks
    running p
    bound grows
    strike
    edit gpuclaim/grows 'spec: {limits: {memory: 3Gi}}'
    edit gpuclaim/shrinks 'spec: {limits: {memory: 1Gi}}'
    booked grows:Bound:3072 shrinks:Bound:1024
    undisturbed p 1024
}

preemption() {
    worker victim low "$(on 0)"
    claim bystander "priorityClassName: e2e-low, limits: {memory: 1Gi}, $(on 1)"
    running victim
    strike
    claim urgent "priorityClassName: e2e-high, limits: {memory: 2Gi}, $(on 0)"
    booked bystander:Bound:1024 urgent:Bound:2048
    reach victim=Gone
}

mode_change() {
    worker sliced low "limits: {memory: 1Gi}, $(on 0)"
    running sliced
    strike
    override "{node: $BIG, gpu: 0, mode: Physical}"
    claim whole "$(on 0)"
    booked "whole:Bound:$(card "$BIG" 0 .usable)"
    reach sliced=Gone
    noted '0: Physical only'
}

# These two write to two ledgers.
gang() {
    strike
    apply "$(claim_yaml a "gang: {name: g, size: 2}, limits: {memory: 1Gi}, $(on 0)"
        claim_yaml b "gang: {name: g, size: 2}, limits: {memory: 1Gi}, $(on_card "$OTHER" 0)")"
    booked a:Bound:1024 b:Bound:1024
}

remote_resize() {
    local pair
    pair="locality: Remote, count: 2, selector: {mixedModels: true, uuids: [${CARDS[0]}, $(card "$OTHER" 0 .uuid)]}"
    quota team 'max: {memory: 6Gi}'
    claim wide "$pair, limits: {memory: 3Gi}"
    bound wide
    claim heir "limits: {memory: 4Gi}, $(on 1)"
    waits heir WaitingForQuota max.memory
    strike
    edit gpuclaim/wide 'spec: {limits: {memory: 1Gi}}'
    booked heir:Bound:4096 wide:Bound:1024 wide:Bound:1024
}

clear_scene() {
    mend
    k delete pods,gpuclaims,gpuquotas --all --wait=false
    [[ -z ${POOL_SPEC-} ]] || override ''
    booked ''
    eventually 30 is '' k get pods,gpuclaims -o name
    : >"$HISTORY"
}

# under ACTION OPERATION...: every write is struck.
under() {
    local operation
    FAULT=("$1" write)
    for operation in "${@:2}"; do
        echo "== $operation"
        "$operation"
        comes_to_rest
        has_seen "${1/around/after} write gpunodes"
        clear_scene
    done
}

# sweep OPERATION: for what needs two writes of one controller. One kill in a run: at the first write,
# then at the second, until there are no more.
sweep() {
    local skip action
    for ((skip = 0; ; skip++)); do
        for action in kill-before kill-after; do
            echo "== $action, past $skip writes"
            FAULT=("$action" write "skip: $skip, times: 1")
            "$1"
            comes_to_rest
            if (($(requests kill) == 0)); then
                ((skip > 1))
                return
            fi
            clear_scene
        done
    done
}

@test "no controller outlives its first write, and a grant and a preemption end well" {
    under kill-around grant preemption
}

# bats test_tags=soak
@test "nor in a release, a resize and a change of mode" {
    under kill-around release resize mode_change
}

@test "every write is committed and its reply is lost: one grant, one charge" {
    under lose-reply grant
}

@test "a frozen leader's write arrives after its successor has filled the card, and fails" {
    fault hold "write gpunodes $BIG" 'times: 1'
    claim first "$(on 0)"
    sees hold
    order freeze
    k delete gpuclaim first
    claim second "$(on 0)"
    bound second
    comes_to_rest

    forget_requests
    order thaw
    mend
    sees "4.. write gpunodes $BIG"
    eventually 30 grep -q 'the lease was lost' "$PROXY/controller.log"
    is 0 requests '2.. write gpunodes'
    booked "second:Bound:$(card "$BIG" 0 .usable)"
    comes_to_rest
}

# bats test_tags=soak
@test "every reply is lost, in each other operation" {
    under lose-reply release resize preemption mode_change gang remote_resize
}

# bats test_tags=soak
@test "one kill before, and one after, each write of a gang's grant" { sweep gang; }

# bats test_tags=soak
@test "one kill before, and one after, each write of a remote claim's resize" { sweep remote_resize; }
