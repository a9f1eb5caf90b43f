#!/usr/bin/env bats
# Who goes first when the cards are full: priority, age, guarantees, weights and gangs.

load contention

member() { worker "$1" "$2" "gang: {name: ${1%-*}, size: 2}, $3"; }
running_pods() { field pods '[.items[] | select(.status.phase == "Running")] | length'; }

@test "the queue is by priority, then age; equal priorities and a class that never preempts evict nobody" {
    worker holder mid "$(on 0)"
    reach holder=Running
    worker oldest low "$(on 0)"
    worker older mid "$(on 0)"
    sleep 1 # ages are in whole seconds
    worker newer mid "$(on 0)"
    worker urgent polite "$(on 0)"
    settle holder=Running {oldest,older,newer,urgent}=WaitingForCapacity

    finish holder
    reach urgent=Running {oldest,older,newer}=WaitingForCapacity
    finish urgent
    reach older=Running {oldest,newer}=WaitingForCapacity
    finish older
    reach newer=Running oldest=WaitingForCapacity
    is '' victims
}

@test "room is held for a big claim as it frees, and small ones go elsewhere" {
    worker left low "$(slice 40 0)"
    worker right low "$(slice 40 0)"
    reach {left,right}=Running
    worker big low "$(slice 90 0)"
    reach big=WaitingForCapacity
    finish left
    reach left=Gone

    worker free low "$(slice 30 0 1)"
    worker tied low "$(slice 30 0)"
    settle free=Running {big,tied}=WaitingForCapacity
    is "${CARDS[1]}" card_of free
    told tied held
    finish right
    reach big=Running tied=WaitingForCapacity
}

@test "a claim that can never fit, or that waits for its quota, holds no room" {
    open_rival
    rival quota team 'max: {claims: 1}'
    rival worker first high "$(slice 10 0)"
    rival reach first=Running
    rival worker second high "$(slice 95 0)"
    worker never high "$(on 0)" '' '' 'cpu: 10000'
    rival reach second=WaitingForQuota
    reach never=NoMatchingNode
    worker small low "$(slice 50 0)"
    reach small=Running
}

@test "an idle guarantee is lent, and reclaimed from any priority, but only as far as it goes" {
    local mib quarter
    mib=$(card "$BIG" 0 .usable) quarter=$((mib / 4))
    open_rival
    quota team "guaranteed: {memory: ${quarter}Mi}"
    rival quota team "guaranteed: {memory: $((mib / 2))Mi}"
    rival worker own high "$(slice 50 0)"
    rival worker lent mid "$(slice 25 0)"
    rival worker lent-too high "$(slice 25 0)"
    rival reach {own,lent,lent-too}=Running
    rival becomes $((2 * quarter)) gpuquota/team '.status.borrowed.memory | capture("(?<n>[0-9]+)(?<u>.)") |
        (.n | tonumber) * {M: 1, G: 1024}[.u]'

    worker entitled low "$(slice 25 0)"
    reach entitled=Running
    rival told lent 'reclaims its guaranteed share'
    worker beyond low "$(slice 25 0)"
    settle beyond=WaitingForCapacity
    rival is 'own=Running lent=Gone lent-too=Running' states own lent lent-too
}

@test "no priority takes another team's guarantee" {
    open_rival
    quota team "guaranteed: {memory: $(($(card "$BIG" 0 .usable) / 2))Mi}"
    worker protected mid "$(slice 50 0)"
    worker borrowed low "$(slice 50 0)"
    reach {protected,borrowed}=Running
    rival worker first high "$(slice 50 0)"
    rival reach first=Running
    rival worker second high "$(slice 50 0)"
    rival settle second=WaitingForCapacity
    reach protected=Running borrowed=Gone
    run -0 events_of borrowed
    [[ $output == *'Preempted: '* && $output != *first* && $output != *"$RIVAL"* ]]
}

@test "idle capacity is shared by weight, not by age" {
    open_rival
    quota team 'weight: 1'
    rival quota team 'weight: 3'
    claim holder "priorityClassName: e2e-high, $(on 0)"
    bound holder
    local pod
    for pod in a b c d; do worker "$pod" low "$(slice 25 0)"; done
    for pod in a b c d; do rival worker "$pod" low "$(slice 25 0)"; done
    reach {a,b,c,d}=WaitingForCapacity
    rival reach {a,b,c,d}=WaitingForCapacity
    k delete gpuclaim holder
    eventually 30 is 3 rival running_pods
    eventually 30 is 1 running_pods
}

@test "maxPriority caps a team against others, but not within itself; a quota's cap replaces the pool's" {
    open_rival
    edit_pool 'maxPriority: 200'
    rival worker other mid "$(slice 50 0)"
    worker own mid "$(slice 50 0)"
    rival reach other=Running
    reach own=Running
    worker first high "$(slice 50 0)"
    reach first=Running own=Gone
    worker second high "$(slice 50 0)"
    settle second=WaitingForCapacity

    quota team 'maxPriority: 150'
    settle first=Running second=WaitingForCapacity
    rival reach other=Running
    quota team 'maxPriority: 250'
    reach second=Running
    rival reach other=Gone
}

@test "computePercent admits more claims to a card, and lowering it evicts nothing" {
    local pod spec
    spec="limits: {memory: 1Gi, compute: 75}, $(on 0)"
    worker a low "$spec"
    reach a=Running
    worker b low "$spec"
    reach b=WaitingForCapacity
    edit_pool 'oversubscription: {computePercent: 150}'
    reach b=Running
    worker c low "limits: {memory: 1Gi, compute: 1}, $(on 0)"
    reach c=WaitingForCapacity
    edit_pool 'oversubscription: null'
    settle {a,b}=Running c=WaitingForCapacity
}

@test "a gang starts whole or not at all, on distinct cards" {
    worker holder low "$(on 1)"
    member job-0 low "$(slice 10 0 1)"
    reach holder=Running job-0=WaitingForGang
    member job-1 low "$(slice 10 0 1)"
    settle job-{0,1}=WaitingForCapacity
    is 1 booked_claims
    finish holder
    reach job-{0,1}=Running
    [[ $(probe job-0 '.[0].uuid') != "$(probe job-1 '.[0].uuid')" ]]
}

@test "two gangs whose members arrive in turn do not deadlock" {
    member a-0 low "$(on 0 1)"
    member b-0 low "$(on 0 1)"
    reach {a,b}-0=WaitingForGang
    member a-1 low "$(on 0 1)"
    member b-1 low "$(on 0 1)"
    reach a-{0,1}=Running b-{0,1}=WaitingForCapacity
    finish a-0
    settle a-0=Gone a-1=Running b-{0,1}=WaitingForCapacity
    finish a-1
    reach b-{0,1}=Running
}

@test "the example gang runs, and a rolling update with a surge of one finishes" {
    apply_example gang.yaml
    k rollout status deployment/gang --timeout=60s
    k rollout restart deployment/gang
    k rollout status deployment/gang --timeout=60s
    becomes '2 2' gpuclaims '[.items[].status.allocations[]?.gpu] | "\(length) \(unique | length)"'
}

@test "a gang whose members are all ending queues whole again" {
    member job-0 low "$(on 0 1)"
    stubborn job-1 low "gang: {name: job, size: 2}, $(on 0 1)"
    k delete pod job-0 job-1 --wait=false
    reach job-0=Gone job-1=Terminating
    member job-2 low "$(on 0 1)"
    settle job-2=WaitingForGang
    member job-3 low "$(on 0 1)"
    relent job-1
    reach job-{2,3}=Running
}

@test "a quota on a model or another pool bounds only that, and one of 100 claims wins the last of it" {
    local number model
    model=$(card "$BIG" 0 .model)
    quota elsewhere 'pool: another, max: {claims: 0}'
    quota model "models: ['$model'], max: {claims: 1}"
    becomes 1 gpuquota/model .status.observedGeneration
    apply "$(for number in {1..100}; do
        claim_yaml "c$number" "limits: {memory: 1Mi}, selector: {models: ['$model']}"
    done)" >/dev/null
    eventually 60 is '1 99' field gpuquota/model '.status | "\(.used.claims) \(.pending)"'
    is 1 booked_claims
    inline_pod other 'gpupool.io/memory: 1Gi' "$(on_node "$OTHER")"
    running other
    ledgers_are_sound
}
