#!/bin/sh
# Runs on a node, and prints what it has of GPUs, a line for each:
#
#   device POD_UID     a process of that pod has a card's device node
#   file PATH          the agent keeps this for some claim or pod
#   broken PATH        a CDI spec of ours that does not parse

for device in /proc/[0-9]*/root/dev/nvidia[0-9]*; do
    [ ! -e "$device" ] || sed -n 's|.*/pod\([0-9a-f-]\{36\}\)/.*|device \1|p' "${device%/root/*}/cgroup"
done 2>/dev/null | sort -u

for path in /var/lib/gpupool/handles/* /var/lib/gpupool/slices/* /var/lib/gpupool/links/* /run/cdi/gpupool*; do
    [ ! -e "$path" ] || echo "file $path"
done

for path in /run/cdi/gpupool*.json; do
    [ ! -e "$path" ] || jq -e '.devices[0]' "$path" >/dev/null 2>&1 || echo "broken $path"
done
