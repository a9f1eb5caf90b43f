#!/usr/bin/env bats
# Pods: what their containers get, where they go, and how they end.

load helpers

SLICE='gpupool.io/memory: 1Gi'
gone() { eventually 60 is '' k get pod "$1" --ignore-not-found -o name; }

@test "the pods of a standing claim share its limit, and deleting the claim evicts them" {
    claim shared 'limits: {memory: 2Gi}'
    claim_pod first shared
    running first
    local alone
    alone=$(probe first '.[0].freeMiB')
    claim_pod second shared
    running second
    (($(probe first '.[0].freeMiB') < alone))
    held_to second 2048
    is 1 booked_claims

    k delete gpuclaim shared
    told first 'ClaimDeleted: evicting the pod'
    gone first
    gone second
}

@test "a pod waits for a claim that is missing, and is told" {
    claim_pod p later
    told p "ClaimNotFound: namespace $NS has no standing GPUClaim named later"
    claim later 'limits: {memory: 1Gi}'
    running p
}

@test "a waiting pod gets the claim's message, and starts when a pod ends" {
    local mib holder
    mib=$(card "$BIG" 0 .usable)
    holder="annotations: {gpupool.io/spec: '{$(on_card "$BIG" 0)}'}"
    apply "$(pod_yaml first "$holder" "containers: [$(container main 'gpupool.io/gpu: 1')]")"
    running first
    apply "$(pod_yaml second "$holder" "containers: [$(container main "gpupool.io/memory: ${mib}Mi")]")"
    told second "WaitingForCapacity: needs 1 x $mib MiB; of"
    waits "$(claim_of second)" WaitingForCapacity '1 is taken whole'
    k delete pod first
    running second
    held_to second "$mib"
}

@test "each container gets its own, and one that asks for nothing gets no GPU" {
    apply "$(pod_yaml p 'labels: {app: p}' "containers: [$(container main "$SLICE"),
        $(container pair 'gpupool.io/memory: 2Gi, gpupool.io/gpu: 2'),
        $(container none '' 'command: [sleep, 1d], env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]')]")"
    running p
    is 1024 probe p 'map(.totalMiB) | join(" ")' -c main
    is '2048 2048' probe p 'map(.totalMiB) | join(" ")' -c pair
    run -0 k exec p -c none -- ls /dev
    [[ $output != *nvidia* ]]
}

@test "init containers count as a peak" {
    local most name inits=
    most=$(($(card "$BIG" 0 .usable) * 5 / 8))
    for name in a b c; do
        inits+="$(container "$name" "gpupool.io/memory: ${most}Mi" 'command: [gpu-probe, --check]'),"
    done
    apply "$(pod_yaml p "annotations: {gpupool.io/spec: '{$(on_card "$BIG" 0)}'}" \
        "initContainers: [$inits], containers: [$(container main "gpupool.io/memory: $((most / 2))Mi")]")"
    running p
    held_to p $((most / 2))
}

@test "any user, with a read-only root, is limited" {
    apply "$(pod_yaml p 'labels: {app: p}' "containers: [$(container main "$SLICE" \
        'securityContext: {runAsUser: 31337, readOnlyRootFilesystem: true}')]")"
    running p
    held_to p 1024
}

@test "a pod goes where its selector, its node name and its volume say" {
    local node
    for node in "$BIG" "$OTHER"; do
        inline_pod "selects-$node" "$SLICE" "$(on_node "$node")"
    done
    kubectl apply -f - <<<"{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, labels: {$SUITE_LABEL: 'yes'}},
        spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], local: {path: /var/log}, storageClassName: '',
        nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In,
        values: [$(field "node/$BIG" '.metadata.labels["kubernetes.io/hostname"]')]}]}]}}}}"
    apply "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: $NS,
        accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: 1Mi}}}}"
    becomes Bound pvc/data .status.phase
    inline_pod volume "$SLICE" 'volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]'
    inline_pod named "$SLICE" "nodeName: $BIG"

    for node in "$BIG" "$OTHER"; do
        running "selects-$node"
        is "$node" field "pod/selects-$node" .spec.nodeName
    done
    becomes "$BIG" pod/volume .spec.nodeName
    becomes "$BIG" "gpuclaim/$(claim_of named)" '.status.allocations[0].node'
}

@test "anti-affinity spreads pods, and a pod that no node suits says why" {
    local apart='affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: gpu}}}]}}'
    inline_pod first "$SLICE" "$apart"
    inline_pod second "$SLICE" "$apart"
    running first
    running second
    is 2 field pods '[.items[].spec.nodeName] | unique | length'

    inline_pod greedy "$SLICE, cpu: 10000"
    told greedy 'NoMatchingNode: needs 1 x 1024 MiB'
    told greedy "too small for the pod's other resources"
}

@test "an idle claim moves to its first pod, and stays for the second" {
    claim c 'limits: {memory: 1Gi}'
    bound c
    local from to=$BIG
    from=$(field gpuclaim/c '.status.allocations[0].node')
    [[ $from != "$to" ]] || to=$OTHER
    claim_pod first c "$(on_node "$to")"
    running first
    is "$to" field gpuclaim/c '.status.allocations[0].node'
    claim_pod second c "$(on_node "$from")"
    told second "NoMatchingNode: GPUClaim c is in use on $to, a node that the pod does not select"
    ledgers_are_sound
}

@test "when the scheduler refuses our node, the pod is placed on another" {
    make_volume "key: kubernetes.io/hostname, operator: In,
        values: [$(field "node/$BIG" '.metadata.labels["kubernetes.io/hostname"]')]"
    want_volume
    claim bait "limits: {memory: 90%}, $(on_card "$OTHER" 0)"
    bound bait

    inline_pod p "$SLICE" "$VOLUME"
    running p
    is "$BIG" field pod/p .spec.nodeName
    told p FailedScheduling
    invariants_hold
}

@test "a gated pod does not queue, and a ResourceQuota's refusal shows on the claim" {
    k create quota handles --hard count/resourceclaims.resource.k8s.io=0
    becomes 0 quota/handles '.status.used[]'
    inline_pod p "$SLICE" 'schedulingGates: [{name: example.com/held}]'
    claim marker 'limits: {memory: 1Mi}'
    bound marker
    is 1 field gpuclaims '.items | length'

    edit pod/p '{"spec": {"schedulingGates": null}}'
    told p 'exceeded quota: handles'
    waits "$(claim_of p)" WriteFailed 'exceeded quota: handles'
    k delete quota handles
    running p
    becomes null "gpuclaim/$(claim_of p)" .status.summary.reason
}

@test "memory is resized under a running pod; a growth that does not fit keeps the old size" {
    local mib
    mib=$(card "$BIG" 0 .usable)
    claim c "limits: {memory: 1Gi}, $(on_card "$BIG" 0)"
    claim neighbour "limits: {memory: $((mib - 4096))Mi}, $(on_card "$BIG" 0)"
    claim_pod p c
    running p
    edit gpuclaim/c '{"spec": {"limits": {"memory": "4Gi"}}}'
    eventually 10 is 4096 probe p '.[0].totalMiB'
    held_to p 4096
    edit gpuclaim/c '{"spec": {"limits": {"memory": "4097Mi"}}}'
    waits c WaitingForCapacity 'its card has room for 4096 MiB'
    held_to p 4096

    # What a process still holds after a shrink is not sold until it lets go.
    k exec p -- sh -c 'gpu-probe --allocate 2048 --hold 600 >/tmp/held 2>&1 & echo $! >/tmp/pid'
    eventually 10 says allocated k exec p -- cat /tmp/held
    edit gpuclaim/c '{"spec": {"limits": {"memory": "1Gi"}}}'
    waits c WaitingForMemory 'stays booked'
    claim heir "limits: {memory: 3Gi}, $(on_card "$BIG" 0)"
    waits heir WaitingForCapacity 'largest gap 0 MiB'
    # shellcheck disable=SC2016 # expanded in the pod
    k exec p -- sh -c 'kill $(cat /tmp/pid)'
    bound heir
    held_to p 1024
    is 0 field pod/p '.status.containerStatuses[0].restartCount'
}
