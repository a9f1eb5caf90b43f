#!/usr/bin/env bats
# The API server answers the controller late, in part, or not at all; and the scheduler disagrees.

load proxy

# A scene in which a controller that believed too little would evict or release something.
settle_tenants() {
    claim standing "limits: {memory: 2Gi}, $(on 0)"
    claim idle "limits: {memory: 3Gi}, $(on_card "$OTHER" 0)"
    claim_pod user standing
    worker inline low "limits: {memory: 1Gi}, $(on 0)"
    running user
    running inline
    comes_to_rest
    GRANTS=$(grants)
    forget_requests
}

grants() { assignments | jq -c 'map(select(.claim != "new")) | sort'; }

# They have what they had, and a claim that came meanwhile is served.
tenants_are_unharmed() {
    eventually 60 is Bound field gpuclaim/new .status.phase
    comes_to_rest
    is "$GRANTS" grants
    is 0 requests '.* write pods'
    undisturbed user 2048
    undisturbed inline 1024
}
newcomer() { claim new 'limits: {memory: 1Gi}'; }

# Until this, the scheduler refuses every node to a pod with $VOLUME.
offer_volume() {
    make_volume 'key: kubernetes.io/os, operator: Exists'
    # The scheduler can hear of a volume before its cache has it, and then looks again only at a change.
    eventually 30 volume_is_taken_up
}
volume_is_taken_up() {
    kubectl annotate persistentvolume "$NS" --overwrite "e2e.gpupool.io/touched=$RANDOM"
    field pod/p '.status.conditions[] | select(.type == "PodScheduled") | "\(.status) \(.message)"' |
        grep -v 'nodes are available: [0-9]* node(s) didn.t find available persistent volumes to bind\.'
}
allocated_to() { field resourceclaims '.items[0].status.allocation.devices.results[0].pool'; }

# Elsewhere one quiet second is enough, and is waited for. That would miss a slow loop of writes.
# bats test_tags=soak
@test "with tenants that are bound, resized and waiting, nothing is written for 20 s" {
    quota team 'max: {memory: 1000Gi}'
    settle_tenants
    edit gpuclaim/standing 'spec: {limits: {memory: 4Gi}}'
    edit gpuclaim/idle 'spec: {limits: {memory: 1Gi}}'
    booked idle:Bound:1024 inline:Bound:1024 standing:Bound:4096
    worker queued low "$(slice 100 0)"
    claim unfit 'limits: {memory: 1Ti}'
    reach queued=WaitingForCapacity
    comes_to_rest
    sleep 10 # the figures in a wait's message can be some seconds old

    forget_requests
    breaches --still 20
    is 0 requests '[0-9]+ (write|event)'
}

@test "watches expire, and lists break off or expire in the middle: nothing is freed but what has ended" {
    worker ends low "limits: {memory: 1Gi}, $(on 1)"
    running ends
    settle_tenants
    GRANTS=$(jq -c 'map(select(.handles[0].pod != "ends"))' <<<"$GRANTS")
    fault hold 'watch (pods|gpuclaims|resourceclaims)'
    k delete pod ends
    newcomer
    is 4 booked_claims

    fault paginate 'list (pods|gpuclaims)'
    fault truncate 'page gpuclaims' 'times: 1'
    fault refuse 'page pods' 'status: 410, times: 1'
    fault refuse 'watch (pods|gpuclaims|resourceclaims)' 'status: 410, times: 3'
    mend hold
    sees 'truncate page gpuclaims'
    sees 'refuse page pods'
    tenants_are_unharmed
}

# bats test_tags=soak
@test "a pod and its claim are replaced under their names, unseen, and the new ones are not harmed" {
    local new
    claim c "limits: {memory: 1Gi}, $(on 0)"
    claim_pod p c
    running p

    # The controller learns that the claim is gone, and sets out to evict a pod that has gone too.
    fault hold 'watch pods'
    k delete pod p
    claim_pod p c
    new=$(field pod/p .metadata.uid)
    k delete gpuclaim c
    claim c "limits: {memory: 2Gi}, $(on 0)"
    sees "409 write pods/eviction $NS/p"

    fault refuse 'watch pods' 'status: 410, times: 1'
    mend
    running p
    booked c:Bound:2048
    comes_to_rest
    is "$new" field pod/p .metadata.uid
    undisturbed p 2048
}

# bats test_tags=soak
@test "both are replaced while no watch runs, and the next list harms neither" {
    claim c "limits: {memory: 1Gi}, $(on 0)"
    claim_pod p c
    worker inline low "limits: {memory: 1Gi}, $(on 0)"
    running p
    running inline
    fault hold watch
    k delete pod p inline
    k delete gpuclaim c
    claim c "limits: {memory: 2Gi}, $(on 1)"
    claim_pod p c
    worker inline low "limits: {memory: 3Gi}, $(on 1)"

    fault refuse watch 'status: 410'
    mend
    running p
    running inline
    booked c:Bound:2048 inline:Bound:3072
    comes_to_rest
    undisturbed p 2048
    undisturbed inline 3072
}

# With the ledgers' watch late, each grant races the news of the last. With the claims' watch late, all
# 200 arrive at once. With the quotas', the use that their status shows is out of date.
# bats test_tags=soak
@test "100 claims want the last slice, and 100 the last of a quota, with each of three watches late: one of each wins" {
    local late index
    open_rival
    rival quota team 'max: {claims: 1}'
    for late in gpunodes gpuclaims gpuquotas; do
        fault hold "watch $late"
        for index in {1..100}; do claim_yaml "c$index" "$(slice 60 0)"; done | k create -f - >/dev/null
        for index in {1..100}; do
            claim_yaml "c$index" "limits: {memory: 1Gi}, selector: {excludeUuids: [${CARDS[0]}]}"
        done | rival k create -f - >/dev/null
        [[ $late == gpuclaims ]] || rival eventually 30 is 1 bound_count
        mend
        comes_to_rest
        is '1 1' echo "$(bound_count) $(rival bound_count)"

        kubectl delete --raw "/apis/gpupool.io/v1alpha1/namespaces/$NS/gpuclaims" >/dev/null
        kubectl delete --raw "/apis/gpupool.io/v1alpha1/namespaces/$RIVAL/gpuclaims" >/dev/null
        eventually 30 is '[]' assignments
    done
}

watches_are_renewed() {
    local kind
    for kind in gpuclaims gpunodes gpupools pods resourceclaims; do has_seen "200 watch $kind" || return; done
}

# bats test_tags=soak
@test "every watch falls silent, and stays open" {
    settle_tenants
    fault mute watch
    sees 'mute watch gpuclaims'
    newcomer
    sleep 3
    is 3 booked_claims

    eventually 220 watches_are_renewed # each at its own time limit, of at most 195 s
    tenants_are_unharmed
}

# bats test_tags=soak
@test "no request is answered for longer than the lease" {
    settle_tenants
    fault hold .
    newcomer
    eventually 30 grep -q 'the lease was lost' "$PROXY/controller.log"
    mend
    tenants_are_unharmed
}

# bats test_tags=soak
@test "a storm of 429 is met with patience" {
    settle_tenants
    fault refuse 'write|list|event' 'status: 429'
    newcomer
    sees 'refuse write'
    fault refuse 'watch' 'status: 429'
    sleep 15
    # Each is told to wait a second.
    (($(requests 'refuse write gpunodes') <= 2 * 20 && $(requests 'refuse watch pods') <= 20))
    mend
    tenants_are_unharmed
}

# bats test_tags=soak
@test "the API server is away for longer than preemptionTimeout, and nobody is evicted afterwards" {
    edit_pool 'preemptionTimeout: 5s'
    settle_tenants
    fault cut .
    newcomer
    sleep 40
    grep -q 'the lease was lost' "$PROXY/controller.log"
    mend
    tenants_are_unharmed
}

# bats test_tags=soak
@test "the controller's token is revoked, and it goes on with the next" {
    kubectl -n "$SYSTEM" create secret generic "$NS"
    issue_token --bound-object-kind Secret --bound-object-name "$NS"
    restart_controller
    settle_tenants
    : >"$PROXY/controller.log"
    issue_token
    kubectl -n "$SYSTEM" delete secret "$NS"
    sees 401
    newcomer
    tenants_are_unharmed
    run ! grep 'leading as' "$PROXY/controller.log"
}

# bats test_tags=soak
@test "the write after a grant gets 403 ten times: the error shows, and the capacity returns" {
    fault refuse 'write resourceclaims' 'status: 403'
    worker refused low "$(on 0)"
    told refused 'WriteFailed: the proxy answers 403'
    waits "$(claim_of refused)" WriteFailed 'the proxy answers 403'
    claim heir "$(on 0)"
    sees 'refuse write resourceclaims' 10
    k delete pod refused
    bound heir

    worker patient low "$(on 1)"
    told patient WriteFailed
    mend
    running patient

    fault refuse 'write gpunodes' 'status: 403'
    claim unwritten "$(on 2)"
    waits unwritten WriteFailed 'the proxy answers 403'
    k delete gpuclaim unwritten
    claim next "$(on 2)"
    mend
    bound next
    comes_to_rest
}

# bats test_tags=soak
@test "the scheduler refuses every node: the pod is told, is tried ever more rarely, and starts once it can" {
    restart_controller --bind-timeout=5
    want_volume
    inline_pod p 'gpupool.io/memory: 1Gi' "$VOLUME"
    told p 'NoMatchingNode'
    sleep 25
    # Each of two nodes is avoided for 10 s and then 20, and a try is an allocation and its erasure.
    has_seen '2.. write resourceclaims/status' 4
    (($(requests '2.. write resourceclaims/status') <= 2 * 6))
    offer_volume
    running p
    comes_to_rest
}

# bats test_tags=soak
@test "an allocation is moved while the scheduler binds its pod, and the scheduler is first" {
    local from
    want_volume
    inline_pod p 'gpupool.io/memory: 1Gi' "$VOLUME"
    eventually 30 says gpu- allocated_to
    from=$(allocated_to)
    fault hold 'write (resourceclaims|pods)'
    override "{node: $from, state: Draining}"
    sees 'hold write'
    offer_volume
    becomes "$from" pod/p .spec.nodeName
    running p
    is "$from" field "gpuclaim/$(claim_of p)" '.status.allocations[0].node'

    forget_requests
    mend
    reach p=Gone
    is 0 requests '2.. write resourceclaims/status'
    comes_to_rest
}

# bats test_tags=soak
@test "an allocation is moved while the scheduler has its pod, and the move is first" {
    local from
    want_volume
    inline_pod p 'gpupool.io/memory: 1Gi' "$VOLUME"
    eventually 30 says gpu- allocated_to
    from=$(allocated_to)
    forget_requests
    fault hold 'write resourceclaims' 'skip: 1'
    override "{node: $from, state: Draining}"
    sees 'hold write'
    offer_volume
    sleep 3
    is null field pod/p .spec.nodeName

    mend
    running p
    [[ $(field pod/p .spec.nodeName) != "$from" ]]
    comes_to_rest
}
