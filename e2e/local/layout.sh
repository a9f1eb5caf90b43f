# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# What the parts of the local cluster agree on.
#
# A cluster is a set of boxes. A box is a cgroup and a set of namespaces, held by a pause process
# that has the box's name as its argument. There is one for each node, one for the control plane,
# and one, on the host's network, for the relay that leads from loopback to the API server.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

state=$(realpath -m "${GPUPOOL_CLUSTER_DIR:-/var/cache/gpupool-cluster}")
readonly state
readonly nodes=(gpu-1 gpu-2 cpu-1)
declare -rA node_number=([gpu-1]=1 [gpu-2]=2 [cpu-1]=3)
declare -rA node_taints=([gpu-2]='{key: nvidia.com/gpu, effect: NoSchedule}')

# These addresses exist only inside the boxes, so they cannot clash with the host's.
readonly control_address=10.77.0.1 service_range=10.96.0.0/16 api_service_address=10.96.0.1

node_address() {
    echo "10.77.0.1${node_number[$1]}"
}

pod_range() {
    echo "10.78.${node_number[$1]}.0/24"
}

box_pid() {
    pgrep --euid 0 --oldest --exact --full "$state/pause $1"
}

cluster_is_up() {
    local box
    [[ -e $state/started ]] || return 1
    for box in control relay "${nodes[@]}"; do box_pid "$box" >/dev/null || return 1; done
}

# daemon LOG COMMAND...: starts COMMAND apart from the caller's terminal and open files. A daemon
# that kept one of those would hold a lock, or keep a pipe from ending, for as long as it ran.
daemon() (
    exec >>"$1" 2>&1 </dev/null
    shift
    for fd in "/proc/$BASHPID/fd"/*; do
        fd=${fd##*/}
        ((fd <= 2)) || exec {fd}>&-
    done
    exec setsid --fork "$@"
)
