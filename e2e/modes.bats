#!/usr/bin/env bats
# Cards that change mode, are cordoned, drained or lost, while their neighbours work on.

load contention

condition() { field "$1" ".status.conditions[] | select(.type == \"$2\") | \"\(.status) \(.reason): \(.message)\""; }
on_gpu() { becomes "${CARDS[$2]}" "gpuclaim/$1" '.status.allocations[0].gpu'; }

@test "a busy card switches to Physical and back, across a restart of the controller" {
    worker bystander low "$(slice 10 1)"
    worker sliced low "$(slice 10 0)"
    reach {bystander,sliced}=Running
    protect sliced
    override "{node: $BIG, gpu: 0, mode: Physical}"
    worker whole low "$(on 0)"
    reach sliced=ModeChange whole=WaitingForModeChange
    noted '0: to Physical (Emptying)'

    kubectl -n "$SYSTEM" delete pods -l app.kubernetes.io/component=controller
    k delete poddisruptionbudget sliced
    daemons_are_ready
    reach sliced=Gone whole=Running
    noted '0: Physical only'

    # A pod that is deleted by force leaves the ledger while its process still holds the card.
    finish whole
    stubborn lingering low "$(on 0)"
    override "{node: $BIG, gpu: ${CARDS[0]}, mode: Virtual}"
    worker sliced low "$(slice 10 0)"
    reach lingering=Terminating sliced=WaitingForModeChange
    told lingering 'ModeChange: evicting the pod, since its GPU is changing its mode'
    k exec lingering -- sh -c '(sleep 6; touch /tmp/done) >/dev/null 2>&1 &'
    k delete pod lingering --force --grace-period=0
    noted '0: to Virtual (Confirming)'
    reach sliced=Running
    noted '0: Virtual only'

    is 'Running 0' field pod/bystander '"\(.status.phase) \(.status.containerStatuses[0].restartCount)"'
    eventually 10 ledgers_are_sound
}

@test "a cordon admits nothing, and a drain waits for a budget and then moves the claim" {
    claim model "$(slice 10 0 1)"
    apply "$(pod_yaml server 'labels: {app: server, gpupool.io/claim: model}' "containers: [$(container main '')]")"
    reach server=Running
    on_gpu model 0
    protect server

    override "{node: $BIG, state: Cordoned}"
    claim late "$(slice 10 0 1)"
    waits late WaitingForCapacity '2 are cordoned'
    noted ': cordoned'

    override "{node: $BIG, gpu: '0', state: Draining}"
    on_gpu late 1
    told server 'Draining: evicting the pod, since its GPU is being drained'
    settle server=Draining
    eventually 10 says 'allows none now' field gpuclaim/model .status.summary.message
    noted '0: draining'

    k delete poddisruptionbudget server
    reach server=Gone
    on_gpu model 1
    told model 'Moved: moved to another GPU'
    noted '0: drained'
}

@test "an idle slice makes way for a claim that wants its card whole" {
    claim idle "$(slice 10 0 1)"
    on_gpu idle 0
    claim whole "$(on 0)"
    on_gpu whole 0
    on_gpu idle 1
    told idle 'since another claim needs its GPU whole'
}

@test "claims hear of a sick card, leave a lost one, and get it again when it returns" {
    claim model "$(slice 10 0 1)"
    claim_pod server model
    reach server=Running
    inject "$BIG" 0 needs-reset=1
    eventually 30 says 'False GPUUnhealthy' condition gpuclaim/model Healthy
    told server "GPUUnhealthy: ${CARDS[0]} on node $BIG is unhealthy"
    noted '0: unhealthy'
    on_gpu model 0

    inject "$BIG" 0 lost=1
    reach server=Gone
    on_gpu model 1
    told model GPULost
    eventually 10 says GPULost kubectl events -A --for "gpunode/$BIG"
    noted '0: lost'
    claim whole "$(on 0)"
    waits whole WaitingForCapacity '1 is unhealthy'
    mend_cards
    on_gpu whole 0
    invariants_hold
}

@test "an override of an unknown node or card shows in the pool, and a malformed one is refused" {
    override "{node: no-such-node, state: Draining}"
    says 'False UnknownNode: overrides[0] names node no-such-node' condition gpupool/default OverridesValid
    override "{node: $BIG, gpu: 99, state: Draining}"
    says 'False UnknownGPU: overrides[0] names GPU 99' condition gpupool/default OverridesValid
    eventually 10 says 'names GPU 99' kubectl events -A --for gpupool/default
    refuses 'spec.overrides[0].state' edit gpupool/default "spec: {overrides: [{node: $BIG, state: drained}]}"
    refuses 'spec.overrides[0].node' edit gpupool/default 'spec: {overrides: [{state: Draining}]}'
    refuses "one card's index" edit gpupool/default "spec: {overrides: [{node: $BIG, gpu: ''}]}"
}

@test "a node passes to the next pool with its claims, whatever that pool's mode" {
    worker sliced low "$(slice 10 0)"
    reach sliced=Running
    apply "{apiVersion: gpupool.io/v1alpha1, kind: GPUPool,
        metadata: {name: $NS, labels: {$SUITE_LABEL: 'yes'}}, spec: {mode: Physical}}"
    edit_pool "nodeSelector: {matchLabels: {$SUITE_LABEL: nowhere}}"
    noted '0: to Physical (Emptying)'
    claim whole "pool: $NS, $(on 1)"
    on_gpu whole 1
    settle sliced=Running

    kubectl delete gpupool "$NS"
    becomes '<none>' "gpunode/$BIG" .spec.summary.pool
    settle sliced=Running
    is Bound field gpuclaim/whole .status.phase
}
