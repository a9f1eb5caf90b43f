# shellcheck shell=bash disable=SC2154 # layout.sh sets $state
# The cluster's cgroups, on v1 and v2. Every process of the cluster is in them, which is how
# `down` finds them all, however far `up` got.
#
# $state/cgroups lists the cluster's top directory in each hierarchy. Below it, BOX is the root of
# a box's cgroup namespace, and BOX/daemons holds what is not a pod.

readonly v2_controllers=(cpu cpuset memory pids)

cgroup_is_v2() {
    [[ $(stat -fc %T /sys/fs/cgroup) == cgroup2fs ]]
}

# Prints "DIRECTORY CONTROLLERS PATH" for each hierarchy of a v1 host that this process is in.
cgroup_v1_hierarchies() {
    local controllers path directory
    while IFS=: read -r _ controllers path; do
        directory=${controllers#name=}
        echo "/sys/fs/cgroup/${directory:-unified} ${controllers:-v2} $path"
    done </proc/self/cgroup
}

cgroup_make() {
    local setting
    mkdir -p "$1"
    # A new v1 cpuset is empty, and so takes no process.
    for setting in cpuset.cpus cpuset.mems; do
        [[ ! -e $1/tasks || ! -e $1/$setting ]] || cat "$1/../$setting" >"$1/$setting"
    done
}

# cgroup_delegate DIRECTORY: on v2, passes the controllers on to the directory's children.
cgroup_delegate() {
    ! cgroup_is_v2 || echo "${v2_controllers[*]/#/+}" >"$1/cgroup.subtree_control"
}

cgroup_create_top() {
    local name=${state##*/} directory path top
    if cgroup_is_v2; then
        # Not below the caller's cgroup: on v2, one that has processes can delegate nothing.
        cgroup_delegate /sys/fs/cgroup ||
            die "the root cgroup cannot delegate these controllers: ${v2_controllers[*]}"
        echo "/sys/fs/cgroup/$name"
    else
        cgroup_v1_hierarchies | while read -r directory _ path; do
            [[ ! -e $directory/cgroup.procs ]] || echo "$directory${path%/}/$name"
        done
    fi >"$state/cgroups"

    while read -r top; do
        cgroup_make "$top"
        cgroup_delegate "$top"
        # With the weight of one process, the whole cluster would starve beside a parallel build.
        [[ ! -e $top/cpu.shares ]] || echo 4096 >"$top/cpu.shares"
    done <"$state/cgroups"
}

# cgroup_join PATH PID: moves a process to PATH below the top, which is made if it is missing.
cgroup_join() {
    local top
    while read -r top; do
        [[ -d $top/$1 ]] || cgroup_make "$top/$1"
        echo "$2" >"$top/$1/cgroup.procs"
    done <"$state/cgroups"
}

# cgroup_settle BOX: empties the box's root into BOX/daemons, so that pods can have controllers.
cgroup_settle() {
    local top pid pids
    read -r top <"$state/cgroups"
    mapfile -t pids <"$top/$1/cgroup.procs"
    for pid in "${pids[@]}"; do cgroup_join "$1/daemons" "$pid"; done
    cgroup_delegate "$top/$1"
}

cgroup_processes() {
    [[ ! -d $1 ]] || find "$1" -name cgroup.procs -exec cat {} +
}

all_reaped() {
    ! ps -p "$1"
}

cgroup_try_remove() {
    [[ -d $1 ]] || return 0
    cgroup_processes "$1" | xargs -r kill -KILL
    find "$1" -depth -type d -exec rmdir {} +
}

# cgroup_remove [BOX]: ends every process of the box, or of the cluster, and removes its cgroups.
cgroup_remove() {
    local top pids
    while read -r top; do
        pids=$(cgroup_processes "$top/${1-}" 2>/dev/null | paste -sd ,) || true
        retry 60 cgroup_try_remove "$top/${1-}" || die "processes in $top/${1-} do not end"
        # The host's process 1 has the last of them to reap, and may be slow about it.
        [[ -z $pids ]] || retry 5 all_reaped "$pids" || true
    done <"$state/cgroups"
}

# Mounts /sys afresh inside a box, where it then shows only the box's network and cgroups.
cgroup_mount_sys() {
    local directory controllers controller v2=false
    ! cgroup_is_v2 || v2=true
    mount -t sysfs sysfs /sys
    if $v2; then
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        return
    fi
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    cgroup_v1_hierarchies | while read -r directory controllers _; do
        grep -q "^$directory/" "$state/cgroups" || continue
        mkdir "$directory"
        case $controllers in
        v2) mount -t cgroup2 cgroup2 "$directory" ;;
        name=*) mount -t cgroup -o "none,$controllers" cgroup "$directory" ;;
        *) mount -t cgroup -o "$controllers" cgroup "$directory" ;;
        esac
        [[ $controllers == *,* ]] || continue
        for controller in ${controllers//,/ }; do
            ln -s "$controllers" "/sys/fs/cgroup/$controller"
        done
    done
}
