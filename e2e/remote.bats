#!/usr/bin/env bats
# GPUs over the network. This also needs a node without GPUs, and NET_ADMIN for one pod.

load helpers
load remote

setup_file() {
    find_cpu_node
    kubectl apply -f - <<<"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 300,
        metadata: {name: e2e-high, labels: {$SUITE_LABEL: 'yes'}}}"
}

teardown_file() {
    must kubectl delete priorityclasses -l "$SUITE_LABEL"
    must kubectl delete gpunode "$CPU" --ignore-not-found
    steps_passed
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || servers logs -l "$(ours)" --prefix
    must kubectl uncordon "$OTHER"
    close_namespace
    must eventually 30 is '' server_names
    steps_passed
}

@test "on a node without GPUs, driver and nvcc programs run on a slice and are held to it" {
    quota team 'max: {memory: 5Gi}'
    apply "$(pod_yaml p "annotations: {gpupool.io/spec: '{$REMOTE, $(on_card "$BIG" 0)}'}" "$(on_node "$CPU"),
        containers: [$(container main 'gpupool.io/memory: 3001Mi, gpupool.io/compute: 40' 'command: [sleep, 1d]')]")"
    ready p
    is "$CPU" field pod/p .spec.nodeName
    is "Remote $BIG" field "gpuclaim/$(claim_of p)" '"\(.status.locality) \(.status.summary.node)"'
    served "$(claim_of p)" Served
    run ! inside p sh -c 'ls /dev/nvidia*'
    held_to p 3001
    says ': correct' inside p gpu-vector-add
    says ': correct' inside p gpu-matmul
    says "$(card "$BIG" 0 .uuid)" inside p gpupool-smi
    says '"usedByWholeCard": null' inside p vgpu-smi --json
    is "$BIG false" server_field '' '"\(.spec.nodeName) \(.spec.automountServiceAccountToken)"'

    # It is charged to the client's namespace, and can be resized.
    becomes '3001Mi 40 1' gpuquota/team '.status.used | "\(.memory) \(.compute) \(.claims)"'
    says "namespace=\"$NS\",claim=\"$(claim_of p)\"" \
        kubectl get --raw "/api/v1/namespaces/$SYSTEM/pods/$(agent_pod "$BIG"):8081/proxy/metrics"
    claim more "$REMOTE, count: 2, limits: {memory: 2Gi}"
    waits more WaitingForQuota 'this counts for 4096 MiB'
    edit "gpuclaim/$(claim_of p)" 'spec: {limits: {memory: 1Gi}}'
    bound more
    held_to p 1024

    # A client that dies gives its memory back.
    local before
    before=$(free_mib p)
    inside p sh -c 'gpu-probe --allocate 100 --hold 600 >/tmp/held 2>&1 & echo $! >/tmp/pid'
    eventually 20 says allocated inside p cat /tmp/held
    (($(free_mib p) < before - 100))
    inside p kill -KILL "$(inside p cat /tmp/pid)"
    eventually 10 is "$before" free_mib p
}

@test "one pod has all cards of both nodes, and a higher count adds cards with no restart" {
    local all first
    all=$(field gpunodes '[.items[].status.gpus[]?] | length')
    claim wide "locality: Any, count: 2, limits: {memory: 2Gi}, selector: {mixedModels: true}"
    client p wide
    ready p
    first=$(probe p 'map(.uuid) | join(" ")')
    busy p

    edit gpuclaim/wide "spec: {count: $all}"
    eventually 60 is "$all" probe p length
    is "$first" probe p '.[:2] | map(.uuid) | join(" ")'
    is "$(field gpuclaim/wide '[.status.allocations[].gpu] | join(" ")')" probe p 'map(.uuid) | join(" ")'
    says "checked $all devices" inside p gpu-spread
    run ! inside p test -e /tmp/ended
    is 0 field pod/p '.status.containerStatuses[0].restartCount'
    eventually 10 ledgers_are_sound

    # The same at once, as whole cards.
    k delete gpuclaim wide
    apply "$(pod_yaml q "annotations: {gpupool.io/spec: '{$REMOTE, count: $all, selector: {mixedModels: true}}'}" \
        "$(on_node "$CPU"), containers: [$(container main '' 'command: [sleep, 1d]')]")"
    ready q
    is "$BIG,$OTHER" field "gpuclaim/$(claim_of q)" .status.summary.node
    says "checked $all devices" inside q gpu-spread
}

@test "no key, another claim's key and the key of a pod that has left are refused" {
    local dir=$BATS_TEST_TMPDIR key_bytes=48 # a page starts with its magic, its version and the key
    claim a "$REMOTE, limits: {memory: 2Gi}"
    claim b "$REMOTE, limits: {memory: 2Gi}"
    client stays a
    client leaves a
    client stranger b
    ready stays leaves stranger
    page_of leaves >"$dir/leaves"
    page_of stranger >"$dir/stranger"
    { head -c 16 "$dir/leaves" && head -c 32 /dev/urandom; } >"$dir/made-up"

    says MiB with_page stranger "$dir/leaves" gpu-probe
    for key in made-up stranger; do
        { head -c "$key_bytes" "$dir/$key" && tail -c "+$((key_bytes + 1))" "$dir/leaves"; } >"$dir/forged"
        refuses "$REFUSED" with_page stranger "$dir/forged" gpu-probe
    done

    k delete pod leaves
    eventually 10 refuses "$REFUSED" with_page stranger "$dir/leaves" gpu-probe
    says MiB inside stays gpu-probe

    page_of stays >"$dir/stays"
    k delete gpuclaim a
    told stays 'evicting the pod, since its GPUClaim was deleted'
    eventually 30 is '' server_names a
    refuses CUDA_ERROR_ with_page stranger "$dir/stays" gpu-probe
}

@test "a dead server and a cut link give an error, show on the claim, and mend" {
    local address
    claim c "$REMOTE, limits: {memory: 2Gi}"
    client p c 'securityContext: {capabilities: {add: [NET_ADMIN]}}'
    ready p
    served c Served

    busy p
    servers delete "$(server_names c)" --wait=false
    fails_soon p
    told c 'ServerDown: its server on node'
    eventually 60 inside p gpu-probe
    served c Served

    busy p
    address=$(server_field c .status.podIP)
    inside p ip route add blackhole "$address"
    fails_soon p
    served c LinkLost
    told p 'LinkLost: pod p has lost its link'
    inside p ip route del blackhole "$address"
    inside p gpu-probe
    served c Served
}

@test "running work outlasts the controller and the agents, and ends with a drain" {
    local server
    claim c "$REMOTE, limits: {memory: 2Gi}, selector: {uuids: [$(card "$OTHER" 0 .uuid), $(card "$BIG" 0 .uuid)]}"
    claim blocker "$(on_card "$BIG" 0)"
    bound blocker
    client p c
    ready p
    k delete gpuclaim blocker
    server=$(server_field c .metadata.uid)
    busy p

    kubectl -n "$SYSTEM" delete pods -l 'app.kubernetes.io/component in (agent,controller)'
    daemons_are_ready
    inside p gpu-probe
    run ! inside p test -e /tmp/ended
    is "$server" server_field c .metadata.uid

    kubectl drain "$OTHER" --pod-selector "$(ours)" --delete-emptydir-data --timeout=60s
    told p 'Draining: evicting the pod, since its server has ended'
    k wait --for=delete pod/p --timeout=30s
    claim_pod q c
    running q
    is "$BIG" field gpuclaim/c .status.summary.node
    invariants_hold
}

@test "a preemption evicts the client" {
    apply_example remote.yaml
    running remote
    held_to remote 4096
    claim urgent "$REMOTE, priorityClassName: e2e-high,
        selector: {uuids: [$(field "gpuclaim/$(claim_of remote)" '.status.allocations[0].gpu')]}"
    told remote 'Preempted: preempted for GPUClaim urgent'
    k wait --for=delete pod/remote --timeout=60s
    bound urgent
}

@test "what cannot be remote is refused, and nobody else makes servers" {
    refuses 'only Local claims form gangs' claim c "$REMOTE, gang: {name: g, size: 2}"
    refuses 'only a Local claim can be suspended' claim c "locality: Any, onPreempt: Suspend"
    claim c "$REMOTE, pool: none"
    refuses 'spec.locality: Invalid value' edit gpuclaim/c 'spec: {locality: Local}'
    refuses 'only one container of a pod can ask inline' apply "$(pod_yaml p \
        "annotations: {gpupool.io/spec: '{$REMOTE}'}" \
        "containers: [$(container a 'gpupool.io/gpu: 1'), $(container b 'gpupool.io/gpu: 1')]")"
    NS=gpupool-servers refuses 'only gpupool creates pods' apply "$(pod_yaml p '' "containers: [$(container a '' \
        'securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]},
            seccompProfile: {type: RuntimeDefault}}')]")"
}
