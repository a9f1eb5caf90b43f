# shellcheck shell=bash
# Finds the local cluster's processes, by this machine's IDs, and reads what they use.

# control_pid NAME, of at most 15 letters
control_pid() { as_root pgrep --ns "$(box_pid control)" --nslist net --exact "$1"; }

# pod_pids SELECTOR...: the first container of each of gpupool's pods that these flags select.
pod_pids() {
    local containers
    containers=$(kubectl -n gpupool-system get pods "$@" -o json |
        jq -er '.items[].status.containerStatuses[0].containerID | sub(".*//"; "")') || return
    # A process that ends meanwhile fails the first grep.
    { grep -lsF "$containers" /proc/[0-9]*/cgroup || true; } | cut -d / -f 3 | grep .
}

controller_pids() { pod_pids -l app.kubernetes.io/component=controller; }
agent_pid() { pod_pids -l app.kubernetes.io/component=agent --field-selector "spec.nodeName=$1"; }

leader_pid() {
    local holder
    holder=$(kubectl -n gpupool-system get lease gpupool-controller -o jsonpath='{.spec.holderIdentity}')
    pod_pids --field-selector "metadata.name=${holder%_*}"
}

# cpu_ms PID...: their sum, with all their threads.
cpu_ms() {
    local pid
    for pid; do cat "/proc/$pid/stat"; done |
        awk -v hertz="$(getconf CLK_TCK)" '{ ticks += $14 + $15 } END { print int(1000 * ticks / hertz) }'
}

status_mib() { awk -v key="$1:" '$1 == key { printf "%.1f\n", $2 / 1024 }' "/proc/$2/status"; }
resident_mib() { status_mib VmRSS "$1"; }
peak_mib() { status_mib VmHWM "$1"; }
descriptors() { as_root ls "/proc/$1/fd" | wc -l; }
