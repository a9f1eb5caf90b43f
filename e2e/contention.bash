# What the suites on a full pool share: priorities, a second team, and pods pinned to few cards.

load helpers
load cards

add_priority_classes() {
    local class name value policy
    for class in low:100: mid:200: high:300: polite:300:Never; do
        IFS=: read -r name value policy <<<"$class"
        echo "---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: e2e-$name, labels: {$SUITE_LABEL: 'yes'}},
    value: $value, preemptionPolicy: ${policy:-PreemptLowerPriority}}"
    done | kubectl apply -f -
}
remove_priority_classes() { kubectl delete priorityclasses -l "$SUITE_LABEL"; }

open_pool() {
    open_namespace
    read -ra CARDS < <(field "gpunode/$BIG" '[.status.gpus[].uuid] | join(" ")')
}

close_pool() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || assignments | jq -c '.[] | {claim, state, preemption, gpus: [.gpus[].uuid]}'
    [[ -z ${UNDO-} ]] || must "${UNDO[@]}"
    must mend_cards
    [[ -z ${POOL_SPEC-} ]] ||
        must kubectl patch gpupool default --type json -p "[{op: replace, path: /spec, value: $POOL_SPEC}]"
    [[ -z ${STUBBORN-} ]] || relent "$STUBBORN" || true # it may have ended
    [[ -z ${PINNED-} ]] || unpin
    [[ -z ${RIVAL-} ]] || rival close_namespace
    close_namespace
}

setup_file() { add_priority_classes; }
teardown_file() { remove_priority_classes; }
setup() { open_pool; }
teardown() { close_pool; }

# `rival COMMAND...` runs it in a second team's namespace.
open_rival() {
    local own=$NS
    open_namespace
    RIVAL=$NS NS=$own
}
rival() { NS=$RIVAL "$@"; }

# afterwards COMMAND...: the teardown runs it first.
afterwards() { UNDO=("$@"); }

# The teardown puts the pool back as it is now.
keep_pool() { POOL_SPEC=${POOL_SPEC-$(field gpupool/default '.spec // {} | tojson')}; }

# edit_pool FIELDS: returns once the controller has seen them.
edit_pool() {
    keep_pool
    edit gpupool/default "spec: {$1}"
    becomes true gpupool/default '.status.observedGeneration == .metadata.generation'
}

override() { edit_pool "overrides: [$1]"; }
notes() { kubectl get gpunode "$BIG" --no-headers; }
noted() { eventually 30 says "$1" notes; }

# on INDEX...: a selector for these cards of BIG.
on() {
    local index uuids=
    for index; do uuids+="${CARDS[index]},"; done
    echo "selector: {uuids: [${uuids%,}]}"
}

# slice PERCENT INDEX...: that share of the memory of one of these cards.
slice() { echo "limits: {memory: $1%}, $(on "${@:2}")"; }

# worker NAME CLASS CLAIM_SPEC [POD FIELDS] [CONTAINER FIELDS] [LIMITS]: a pod with an inline claim.
worker() {
    apply "$(pod_yaml "$1" "labels: {app: $1}, annotations: {gpupool.io/spec: '{$3}'}" \
        "priorityClassName: e2e-$2, containers: [$(container main "gpupool.io/gpu: 1, ${6-}" "${5-}")], ${4-}")"
}

# stubborn NAME CLASS CLAIM_SPEC: holds 1 GiB, and ignores SIGTERM for a minute, or until `relent NAME`.
stubborn() {
    STUBBORN=$1
    worker "$@" 'terminationGracePeriodSeconds: 60' "command: [sh, -c,
        'gpu-probe --allocate 1024 --hold 600 & until [ -e /tmp/done ]; do sleep 0.3; done']"
    eventually 30 says allocated k logs "$1"
}
relent() { k exec "$1" -- sh -c '(sleep 0.3; touch /tmp/done) >/dev/null 2>&1 &'; }
finish() { k delete pod "$@" --grace-period=1 --wait=false; }

# protect APP: a disruption budget that allows no eviction.
protect() {
    k create poddisruptionbudget "$1" --selector "app=$1" --min-available 1
    becomes '1 0' "poddisruptionbudget/$1" '.status | "\(.currentHealthy) \(.disruptionsAllowed)"'
}

# pin POD: a finalizer keeps it in Terminating.
pin() {
    PINNED=$1
    edit "pod/$1" '{"metadata": {"finalizers": ["e2e.gpupool.io/pinned"]}}'
}
unpin() { edit "pod/$PINNED" '{"metadata": {"finalizers": null}}'; }

# Prints POD=STATE for each argument: Gone, Terminating, its claim's reason, or else the pod's phase.
states() {
    k get pods,gpuclaims -o json | jq -r '
        .items as $items
        | def state($name):
            first($items[] | select(.kind == "Pod" and .metadata.name == $name)) as $pod
            | first($items[] | select(.kind == "GPUClaim")
                | select(.metadata.labels["gpupool.io/pod-uid"] == $pod.metadata.uid
                         or .metadata.name == $pod.metadata.labels["gpupool.io/claim"])
                | .status.summary.reason) // $pod.status.phase
            | if $pod.metadata.deletionTimestamp then "Terminating" else . end;
        $ARGS.positional | map(split("=")[0] | "\(.)=\(state(.) // "Gone")") | join(" ")' --args "$@"
}

# reach POD=STATE...
reach() { eventually 30 is "$*" states "$@"; }

# settle POD=STATE...: they get there, and stay.
settle() {
    reach "$@"
    sleep 1.5
    is "$*" states "$@"
}

card_of() { field "gpuclaim/$(claim_of "$1")" '.status.allocations[0].gpu'; }

# The pods that were ever told that they are preempted.
victims() {
    k get events --field-selector involvedObject.kind=Pod,reason=Preempted -o json |
        jq -r '[.items[] | select(.message | startswith("preempted")).involvedObject.name] | unique | join(" ")'
}
