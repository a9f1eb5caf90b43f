# Remote claims, their clients and their servers. Load it after helpers.
# shellcheck disable=SC2034 # for the suites

REMOTE='locality: Remote'
REFUSED="it refuses this container's key"

find_cpu_node() {
    CPU=$(kubectl get nodes,gpunodes -o json | jq -r '[.items[] | select(.kind == "Node").metadata.name] -
        [.items[] | select(.status.gpus | length > 0).metadata.name] | first')
    export CPU
}

servers() { kubectl -n gpupool-servers "$@"; }
ours() { echo "servers.gpupool.io/namespace=$NS"; }
server_names() { servers get pods -l "$(ours)${1:+,servers.gpupool.io/claim=$1}" -o name; }
server_field() { servers get "$(server_names "$1")" -o json | jq -r "$2"; }

# client NAME CLAIM [CONTAINER FIELDS]: an idle pod on the node without GPUs.
client() {
    apply "$(pod_yaml "$1" "labels: {gpupool.io/claim: $2}" "$(on_node "$CPU"), terminationGracePeriodSeconds: 1,
        containers: [$(container main '' "command: [sleep, 1d], ${3-}")]")"
}
ready() { k wait --for=condition=Ready "${@/#/pod/}" --timeout=90s; }
inside() { k exec "$1" -- "${@:2}"; }
served() { eventually 30 is "$2" field "gpuclaim/$1" '.status.conditions[] | select(.type == "Served").reason'; }
free_mib() { probe "$1" '.[0].freeMiB'; }

# busy POD: starts a process that works until it fails, and then leaves /tmp/ended.
busy() {
    inside "$1" sh -c 'rm -f /tmp/busy /tmp/ended; (gpu-busy >/tmp/busy 2>&1; touch /tmp/ended) >/dev/null 2>&1 &'
    eventually 20 says MiB inside "$1" cat /tmp/busy
}
# fails_soon POD: that process gets a CUDA error within 10 s.
fails_soon() {
    eventually 10 inside "$1" test -e /tmp/ended
    says CUDA_ERROR_ inside "$1" cat /tmp/busy
}

# with_page POD FILE COMMAND...: runs it there with this file in place of the pod's own client.v1.
with_page() {
    # As an argument, since `kubectl exec` now and then loses its input.
    # shellcheck disable=SC2016 # for the pod's shell
    inside "$1" sh -c 'mkdir -p /tmp/other/link; ln -sfn /opt/gpupool/lib /tmp/other/lib
        echo "$0" | base64 -d >/tmp/other/link/client.v1' "$(base64 -w 0 "$2")"
    inside "$1" env GPUPOOL_SLICE=/tmp/other "${@:3}"
}
page_of() { inside "$1" cat /opt/gpupool/link/client.v1; }
