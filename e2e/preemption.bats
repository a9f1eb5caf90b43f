#!/usr/bin/env bats
# Who is evicted for whom, and what a victim can and cannot do about it.

load contention

setup() {
    open_pool
    record_ledgers
}

teardown() {
    must never_overbooked
    close_pool
}

@test "the fewest victims of the lowest priority go, and both sides are told" {
    worker large-mid mid "$(slice 45 0)"
    worker large low "$(slice 30 0)"
    worker small low "$(slice 12 0)"
    worker small-too low "$(slice 12 0)"
    reach {large-mid,large,small,small-too}=Running
    worker urgent high "$(slice 25 0)"
    reach {urgent,large-mid,small,small-too}=Running large=Gone
    told large 'Preempted: preempted for GPUClaim urgent-'
    told urgent "Preempting: preempting 1 claim to make room on node $BIG"

    worker next high "$(slice 25 0)"
    reach {next,urgent,large-mid}=Running {small,small-too}=Gone
    eventually 10 ledgers_are_sound
}

@test "nobody is evicted if the preemptor still would not fit one card" {
    worker peer-0 high "$(slice 60 0)"
    worker peer-1 high "$(slice 60 1)"
    worker low-0 low "$(slice 40 0)"
    worker low-1 low "$(slice 40 1)"
    reach {peer,low}-{0,1}=Running
    worker urgent high "$(slice 41 0 1)"
    settle {peer,low}-{0,1}=Running urgent=WaitingForCapacity
    is '' victims
}

@test "the preemptor's pod must fit the node too: victims are taken for CPU, or none at all" {
    local most
    most=$(field "node/$BIG" '.status.allocatable.cpu |
        if endswith("m") then .[:-1] | tonumber else tonumber * 1000 end | "cpu: \(. * 0.55 | floor)m"')
    worker on-card low "$(on 0)"
    worker peer high "$(slice 10 1)" '' '' "$most"
    reach {on-card,peer}=Running
    worker urgent high "$(on 0)" '' '' "$most"
    settle on-card=Running urgent=WaitingForCapacity

    finish urgent peer
    reach {urgent,peer}=Gone
    worker hog low "$(slice 10 1)" '' '' "$most"
    worker bystander low "$(slice 10 1)"
    reach {hog,bystander}=Running
    worker urgent high "$(on 0)" '' '' "$most"
    reach {urgent,bystander}=Running {on-card,hog}=Gone
}

@test "freed room is kept for the preemptor across a restart of the controller" {
    worker quick low "$(slice 50 0)"
    stubborn slow low "$(slice 50 0)"
    reach quick=Running
    worker urgent mid "$(slice 100 0)"
    reach quick=Gone slow=Terminating urgent=WaitingForPreemption
    worker thief low "$(slice 50 0)"
    reach thief=WaitingForCapacity

    kubectl -n "$SYSTEM" delete pods -l app.kubernetes.io/component=controller
    daemons_are_ready
    claim marker "$(slice 1 1)"
    bound marker
    settle urgent=WaitingForPreemption thief=WaitingForCapacity
    relent slow
    reach urgent=Running thief=WaitingForCapacity
    is 'quick slow' victims
}

@test "a victim with no budget is preferred, and a budget holds only until preemptionTimeout" {
    edit_pool 'preemptionTimeout: 8s'
    worker bare low "$(slice 50 0)"
    reach bare=Running
    worker guarded low "$(slice 50 0)"
    reach guarded=Running
    protect guarded
    worker first high "$(slice 50 0)"
    reach {first,guarded}=Running bare=Gone

    worker second high "$(slice 50 0)"
    settle guarded=Preempted second=WaitingForPreemption
    reach guarded=Gone {first,second}=Running
    told guarded PreemptionTimeout
    invariants_hold
}

@test "a victim that ignores SIGTERM has its grace until preemptionTimeout, and then its memory is free" {
    edit_pool 'preemptionTimeout: 8s'
    stubborn victim low "$(slice 100 0)"
    worker urgent high "$(on 0)"
    settle victim=Terminating urgent=WaitingForPreemption
    reach victim=Gone urgent=Running
    running urgent
    is true probe urgent '.[0] | .totalMiB - .freeMiB < 1024'
    invariants_hold
}

@test "a long grace that began before the preemption does not outlast preemptionTimeout either" {
    edit_pool 'preemptionTimeout: 3s'
    stubborn victim low "$(slice 100 0)"
    k delete pod victim --wait=false
    reach victim=Terminating
    worker urgent high "$(on 0)"
    reach victim=Gone urgent=Running
    running urgent
    eventually 5 is true probe urgent '.[0] | .totalMiB - .freeMiB < 1024'
    invariants_hold
}

@test "a cancelled preemptor lets its victim off, and takes no other" {
    worker guarded low "$(on 0)"
    worker bystander mid "$(on 1)"
    reach {guarded,bystander}=Running
    protect guarded
    protect bystander
    worker urgent high "$(on 0 1)"
    reach guarded=Preempted urgent=WaitingForPreemption
    finish urgent
    reach guarded=Running
    k delete poddisruptionbudgets --all
    sleep 2 # refused evictions are tried again this often
    settle {guarded,bystander}=Running
    is guarded victims
    invariants_hold
}

@test "a victim that is stuck in Terminating holds up nobody else" {
    stubborn stuck low "$(on 0)"
    worker other low "$(slice 50 1)"
    reach other=Running
    pin stuck
    worker first high "$(on 0)"
    reach stuck=Terminating first=WaitingForPreemption
    worker modest low "$(slice 50 0 1)"
    reach modest=Running
    worker second mid "$(on 0 1)"
    reach second=Running {other,modest}=Gone first=WaitingForPreemption

    # Once its processes have ended, a finalizer keeps no card.
    relent stuck
    reach stuck=Terminating first=Running
}

@test "a claim is not preempted before minRuntime, and then is, with nothing else changing" {
    edit_pool 'minRuntime: 12s'
    local start=$SECONDS
    worker young low "$(on 0)"
    reach young=Running
    worker urgent high "$(on 0)"
    reach young=Gone urgent=Running
    ((SECONDS - start >= 11))
}

@test "a preempted standing claim loses its pods, returns to the queue and binds again" {
    claim notebook "priorityClassName: e2e-low, $(slice 60 0)"
    claim_pod first notebook
    reach first=Running
    worker urgent high "$(slice 60 0)"
    reach first=Gone urgent=Running
    told notebook 'Preempted: preempted for'
    becomes 'Pending Preempted null' gpuclaim/notebook '.status | "\(.phase) \(.summary.reason) \(.allocations)"'
    claim_pod second notebook
    finish urgent
    reach second=Running
}

@test "a growth preempts by the same rules, under a running pod" {
    local quarter=$(($(card "$BIG" 0 .usable) / 4))
    claim model "priorityClassName: e2e-mid, limits: {memory: ${quarter}Mi}, $(on 0)"
    claim_pod server model
    worker peer mid "$(slice 50 0)"
    worker batch low "$(slice 25 0)"
    reach {server,peer,batch}=Running
    edit gpuclaim/model "spec: {limits: {memory: $((3 * quarter))Mi}}"
    settle server=WaitingForCapacity {peer,batch}=Running
    edit gpuclaim/model "spec: {limits: {memory: $((2 * quarter))Mi}}"
    reach {server,peer}=Running batch=Gone
    eventually 10 is $((2 * quarter)) probe server '.[0].totalMiB'
    is 0 field pod/server '.status.containerStatuses[0].restartCount'
}

@test "a gang is preempted whole, and preempts only if all of it then fits" {
    local pod
    for pod in old-{0,1}; do worker "$pod" low "gang: {name: old, size: 2}, $(on 0 1)"; done
    reach old-{0,1}=Running
    worker single high "$(on 0)"
    reach single=Running old-{0,1}=Gone

    worker filler low "$(on 1)"
    reach filler=Running
    for pod in new-{0,1}; do worker "$pod" mid "gang: {name: new, size: 2}, $(on 0 1)"; done
    settle filler=Running new-{0,1}=WaitingForCapacity
    finish single
    reach filler=Gone new-{0,1}=Running
}

@test "when two teams' gangs compete and demand stays the same, evictions stop" {
    local spec guarantee pod
    spec="priorityClassName: e2e-low, gang: {name: job, size: 2}, $(on 0 1)"
    guarantee="guaranteed: {memory: $(card "$BIG" 0 .usable)Mi}"
    open_rival
    quota team "$guarantee"
    rival quota team "$guarantee"
    for pod in a b; do claim "$pod" "$spec" && claim_pod "$pod" "$pod"; done
    reach {a,b}=Running
    for pod in a b; do rival claim "$pod" "$spec" && rival claim_pod "$pod" "$pod"; done
    rival settle {a,b}=WaitingForCapacity
    is 'a=Running b=Running' states a b

    # A guarantee that covers the whole gang turns the tables once.
    rival quota team "guaranteed: {memory: $((2 * $(card "$BIG" 0 .usable)))Mi}"
    reach {a,b}=Gone
    rival settle {a,b}=Running
    is 'Pending Pending' field gpuclaims '[.items[].status.phase] | join(" ")'
    is '' rival victims
}

@test "a team at its maximum makes room among its own claims, though cards are free" {
    quota team 'max: {claims: 1}'
    worker own low "$(on 0)"
    reach own=Running
    worker urgent high "$(on 1)"
    reach own=Gone urgent=Running
}
