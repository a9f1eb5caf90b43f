#!/usr/bin/env bats
# GPU time. A share is a count of kernels of fixed work, against the count on a card with no gate.

load helpers

# sleeping_pod NAME CLAIM_SPEC: a claim on the first card, and a pod that does nothing until asked.
sleeping_pod() {
    claim "$1" "$2, $(on_card "$BIG" 0)"
    apply "$(pod_yaml "$1" "labels: {gpupool.io/claim: $1}" \
        "containers: [$(container main '' 'command: [sleep, 1d]')]")"
    k wait --for=condition=Ready "pod/$1" --timeout=150s
}

rate() {
    k exec "$1" -- gpu-load --kernel-us 2000 --warm-up-ms 1000 --measure-ms 3000 |
        awk '$1 == "kernelsPerSecond" { printf "%d", $2 }'
}

# has_share POD LEAST MOST
has_share() {
    local percent=$((100 * $(rate "$1") / FULL_RATE))
    echo "$1 has $percent%"
    ((percent >= $2 && percent <= $3))
}

# share_beside_the_other A_LEAST A_MOST B_LEAST B_MOST
share_beside_the_other() {
    has_share a "$1" "$2" &
    has_share b "$3" "$4"
    local status=$?
    wait $! && return $status
}

set_compute() { edit "gpuclaim/$1" "{\"spec\": {\"limits\": {\"compute\": $2}}}"; }

@test "two pods have 30 and 70 of a card, follow a live change, and keep their ceilings with no agent" {
    sleeping_pod a 'limits: {memory: 1Gi, compute: 100}'
    FULL_RATE=$(rate a)
    set_compute a 30
    sleeping_pod b 'limits: {memory: 1Gi, compute: 70}'
    eventually 30 share_beside_the_other 24 35 58 75

    set_compute b 15
    set_compute a 60
    eventually 30 share_beside_the_other 50 65 10 20

    start_signallers
    signal_daemon STOP "$(agent_pod "$BIG")"
    eventually 15 has_share b 10 20
}

@test "spare time is lent, and a claim of memory alone has its part of it" {
    sleeping_pod a 'limits: {memory: 1Gi}'
    FULL_RATE=$(rate a)
    sleeping_pod b 'limits: {memory: 1Gi}, requests: {compute: 60}'
    eventually 30 has_share b 85 105
    eventually 30 share_beside_the_other 12 28 68 86
}

oversell() { kubectl patch gpupool default --type merge -p "{\"spec\": {\"oversubscription\": $1}}"; }

@test "on a card that is sold twice, the higher priority gets its whole guarantee" {
    kubectl apply -f - <<<"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $NS}, value: 10}"
    oversell '{"computePercent": 200}'
    sleeping_pod a 'limits: {memory: 1Gi, compute: 100}, requests: {compute: 80}'
    FULL_RATE=$(rate a)
    sleeping_pod b "limits: {memory: 1Gi, compute: 100}, requests: {compute: 70}, priorityClassName: $NS"
    eventually 30 share_beside_the_other 20 37 60 78
}

teardown() {
    must oversell null
    kubectl delete priorityclass "$NS" --ignore-not-found
    [[ -z $(k get pods -l app=signal -o name) ]] || signal_daemon CONT "$(agent_pod "$BIG")"
    close_namespace
    must daemons_are_ready
    steps_passed
}
