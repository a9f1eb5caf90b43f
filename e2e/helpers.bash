# What the suites share. They learn nodes and cards from the API, so they run on any cluster that
# has gpupool, an otherwise unused pool named default, and two GPU nodes of two or more cards each.

bats_require_minimum_version 1.5.0
load objects

SYSTEM=${GPUPOOL_NAMESPACE:-gpupool-system}
EXAMPLES=$BATS_TEST_DIRNAME/../examples
SUITE_LABEL=e2e.gpupool.io/made-by-test

fail() {
    echo "$*" >&2
    return 1
}

# eventually SECONDS COMMAND...
eventually() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" >/dev/null 2>&1; do
        if ((SECONDS >= deadline)); then
            "${@:2}" || fail "not within $1 s: ${*:2}"
            return
        fi
        sleep 0.3
    done
}

is() {
    local got
    got=$("${@:2}") || true
    [[ $got == "$1" ]] || fail "expected $1, got: $got"
}

says() {
    local got
    got=$("${@:2}" 2>&1) || true
    [[ $got == *"$1"* ]] || fail "expected \"$1\" in: $got"
}

# refuses TEXT COMMAND...: the command fails, and prints the text.
refuses() {
    local printed
    if printed=$("${@:2}" 2>&1); then
        fail "expected a refusal with \"$1\", got: $printed"
    else
        [[ $printed == *"$1"* ]] || fail "expected \"$1\" in: $printed"
    fi
}

# becomes VALUE OBJECT FILTER
becomes() { eventually 30 is "$1" field "$2" "$3"; }

# bats runs a teardown without errexit, and heeds only its last status. So each step that may fail the
# test is run as `must COMMAND...`, which goes on regardless, and the teardown ends in `steps_passed`.
must() { "$@" || FAILED_STEPS+="${FAILED_STEPS:+; }$*"; }
steps_passed() { [[ -z ${FAILED_STEPS-} ]] || fail "these steps failed: $FAILED_STEPS"; }

open_namespace() {
    NS=e2e-$RANDOM$RANDOM
    kubectl create -f - <<<"{apiVersion: v1, kind: Namespace,
        metadata: {name: $NS, labels: {gpupool.io/translate: enabled}}}"
    eventually 30 k get serviceaccount default

    # BIG has the most GPU memory and OTHER the next most.
    read -r BIG OTHER _ < <(kubectl get gpunodes -o json |
        jq -r '.items | sort_by([.status.gpus[]?.memoryMiB] | -(add // 0)) | map(.metadata.name) | join(" ")')
    export BIG OTHER
}

# Every test ends by showing that nothing stays booked.
close_namespace() {
    [[ -z ${RECORDER-} ]] || must stop_recorder
    [[ -n ${BATS_TEST_COMPLETED-} ]] || { k get gpuclaims,pods -o wide; k events --types Warning; }
    k delete deployments,jobs --all --wait=false
    k delete pods --all --grace-period=1 --wait=false
    k delete gpuclaims --all --wait=false
    kubectl delete gpupools,persistentvolumes,storageclasses -l "$SUITE_LABEL" --wait=false
    must eventually 120 is 0 booked_claims
    must kubectl delete namespace "$NS" --wait=false
    steps_passed
}

setup() { open_namespace; }
teardown() { close_namespace; }

assignments() { kubectl get gpunodes -o json | jq '[.items[].spec.assignments[]?]'; }
booked_claims() { assignments | jq --arg ns "$NS" 'map(select(.namespace == $ns)) | length'; }

apply_example() { sed "s|gpupool-sample:dev|$IMAGE|" "$EXAMPLES/$1" | k apply -f -; }

# A pod's volume that only the scheduler judges, since it is bound with its first pod.
# shellcheck disable=SC2034 # for the suites
VOLUME='volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]'
want_volume() {
    apply "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS, labels: {$SUITE_LABEL: 'yes'}},
        provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}"
    apply "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
        spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: 1Mi}}}}"
}

# make_volume EXPRESSION: it is on the nodes that match.
make_volume() {
    apply "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, labels: {$SUITE_LABEL: 'yes'}},
        spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], local: {path: /var/log}, storageClassName: $NS,
        nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{$1}]}]}}}}"
}

bound() { becomes Bound "gpuclaim/$1" .status.phase; }
bound_count() { field gpuclaims '[.items[] | select(.status.phase == "Bound")] | length'; }

# running POD: its gpu-busy has a context, so the memory that is free no longer moves.
running() {
    k wait --for=condition=Ready "pod/$1" --timeout=150s
    eventually 30 says MiB k logs "$1"
}

# waits CLAIM REASON TEXT
waits() {
    becomes "$2" "gpuclaim/$1" .status.summary.reason
    eventually 10 says "$3" field "gpuclaim/$1" '.status.conditions[] | select(.status == "False").message'
}

events_of() {
    k get events --field-selector "involvedObject.name=$1" -o json | jq -r '.items[] | "\(.reason): \(.message)"'
}
told() { eventually 30 says "$2" events_of "$1"; }

claim_of() {
    k get gpuclaims -l "gpupool.io/pod-uid=$(field "pod/$1" .metadata.uid),gpupool.io/container=${2-main}" \
        -o jsonpath='{.items[0].metadata.name}'
}
pod_of() { k get pods -l "app=$1" -o jsonpath='{.items[0].metadata.name}'; }

# probe POD FILTER [KUBECTL FLAGS]
probe() { k exec "$1" "${@:3}" -- gpu-probe --json | jq -r "$2"; }

# undisturbed POD MIB...: it has never been restarted, and is still held to its limits.
undisturbed() {
    is 'true 0 null' field "pod/$1" \
        '"\(.status.containerStatuses[0] | "\(.ready) \(.restartCount)") \(.metadata.deletionTimestamp)"'
    held_to "$@"
}

# held_to POD MIB...: a CUDA program sees these cards, gets all that is free, and no more.
held_to() {
    is "${*:2}" probe "$1" 'map(.totalMiB) | join(" ")'
    says "1 MiB more: CUDA_ERROR_OUT_OF_MEMORY" k exec "$1" -- gpu-probe --check
    k exec "$1" -- gpu-probe --check
}

cluster() { "$BATS_TEST_DIRNAME/cluster" "$@"; }
cluster_is_local() { [[ $(cluster env 2>/dev/null) == "export KUBECONFIG=${KUBECONFIG-}"$'\n'* ]]; }

# breaches [FLAGS]: prints what breaks the invariants of docs/faults.md, and fails if anything does.
breaches() {
    local flags=()
    ! cluster_is_local || flags+=(--nodes)
    python3 -B "$BATS_TEST_DIRNAME/invariants/check.py" "${flags[@]}" ${HISTORY:+--history "$HISTORY"} "$@"
}
invariants_hold() { eventually 60 breaches "$@"; }
ledgers_are_sound() { breaches --ledgers; }
never_overbooked() { breaches --bookings; }

# From now on every state of the ledgers counts, not only the last.
record_ledgers() {
    HISTORY=$BATS_TEST_TMPDIR/ledgers
    kubectl get --raw '/apis/gpupool.io/v1alpha1/gpunodes?watch=true' >>"$HISTORY" 3>&- &
    RECORDER=$!
    eventually 10 test -s "$HISTORY"
}
stop_recorder() {
    local pid=$RECORDER
    RECORDER=
    kill "$pid" || fail "the watch of the ledgers ended early, so some of their states were not checked"
}

api_server() { kubectl config view --minify -o jsonpath='{.clusters[0].cluster.server}'; }
api_authority() { kubectl -n "$SYSTEM" get configmap kube-root-ca.crt -o jsonpath='{.data.ca\.crt}'; }

leader_pod() {
    kubectl -n "$SYSTEM" get lease gpupool-controller -o json | jq -r '.spec.holderIdentity | split("_")[0]'
}
agent_pod() {
    kubectl -n "$SYSTEM" get pods -l app.kubernetes.io/component=agent --field-selector "spec.nodeName=$1" \
        -o jsonpath='{.items[0].metadata.name}'
}

# Starts a pod on every node that can send signals to the node's processes.
start_signallers() {
    local node nodes
    nodes=$(kubectl -n "$SYSTEM" get pods -o json | jq -r '[.items[].spec.nodeName // empty] | unique[]')
    for node in $nodes; do
        apply "$(pod_yaml "signal-$node" 'labels: {app: signal}' "nodeName: $node, hostPID: true,
            tolerations: [{operator: Exists}],
            containers: [$(container main '' 'command: [sleep, 1d], securityContext: {privileged: true}')]")"
    done
    k wait --for=condition=Ready pods -l app=signal --timeout=60s
}

# signal_daemon SIGNAL POD: to the processes of that one container of gpupool's, found by its id.
signal_daemon() {
    local node id
    read -r node id < <(kubectl -n "$SYSTEM" get pod "$2" -o json |
        jq -r '"\(.spec.nodeName) \(.status.containerStatuses[0].containerID | split("//")[1])"')
    ((${#id} == 64)) || fail "$2 has no container"
    # shellcheck disable=SC2016 # expanded in the pod
    k exec "signal-$node" -- sh -c 'kill -"$0" $(grep -l "$1" /proc/[0-9]*/cgroup | cut -d/ -f3)' "$1" "$id"
}

# Fresh pods, so that the kubelet's back-off after a kill does not carry into the next test.
renew_daemons() {
    kubectl -n "$SYSTEM" get pods -o json |
        jq -r '.items[] | select(.status.containerStatuses[0].restartCount > 0).metadata.name' |
        xargs -r kubectl -n "$SYSTEM" delete pod
    daemons_are_ready
}

daemons_are_ready() {
    kubectl -n "$SYSTEM" rollout status deployment/gpupool-controller daemonset/gpupool-agent --timeout=120s
}
