#!/usr/bin/env bats
# bats file_tags=soak
# Every field of every spec is edited under a running pod: it is applied, or visibly refused.

load contention

# Rows of FIELD|INVALID|VALID|WHAT THE API SERVER SAYS TO THE VALID ONE, if it refuses. A list is one field.
FIXED='cannot be changed'
CLAIM_EDITS="count|0|2
gang.name|[]|g|spec.gang
gang.size|0|2|spec.gang
limits.compute|101|50
limits.memory|lots|2Gi
locality|Near|Remote|$FIXED
mode|Half|Virtual
onPreempt|Sulk|Suspend|$FIXED
pool|[]|default|$FIXED
priorityClassName|[]|e2e-high|$FIXED
requests.compute|51|20
requests.memory|3Gi|1Gi
selector.excludeModels|1|[none]|$FIXED
selector.excludeUuids|1|[GPU-0]|$FIXED
selector.minComputeCapability|new|'1.0'|$FIXED
selector.minDriverVersion|new|'1'|$FIXED
selector.minMemory|lots|1Gi|$FIXED
selector.minMultiprocessors|0|1|$FIXED
selector.mixedModels|1|true|$FIXED
selector.models|1|['*']|$FIXED
selector.uuids|1|[GPU-0]|$FIXED
topology|Round|Required|$FIXED"
POOL_EDITS="maxClaimsPerGPU|0|1
maxPriority|high|5
minRuntime|soon|1h
mode|Half|Virtual
namespaceSelector.matchExpressions|[{key: a, operator: In}]|[{key: a, operator: Exists}]
namespaceSelector.matchLabels|{a: b c}|{a: b}
overrides|[{state: Active}]|[{node: gpu-1, state: Cordoned}]
oversubscription.computePercent|99|200
oversubscription.defaultMemoryRequestPercent|0|50
oversubscription.hostMemory|lots|1Gi
oversubscription.memoryPercent|99|150
placement|Heap|Spread
preemptionTimeout|soon|1s
remote|Maybe|Deny
nodeSelector.matchExpressions|[{key: a, operator: In}]|[{key: a, operator: Exists}]
nodeSelector.matchLabels|{a: b c}|{a: b}"
QUOTA_EDITS="max.claims|-1|1
max.compute|lots|100
max.memory|lots|8Gi
guaranteed.compute|lots|200
guaranteed.memory|lots|16Gi
maxPriority|high|5
weight|0|3
pool|[]|none
models|1|['*']|models"

fields_of() {
    kubectl get crd "$1s.gpupool.io" -o json | jq -r '
        def fields: .properties | to_entries[] | if .value.properties then "\(.key).\(.value | fields)" else .key end;
        .spec.versions[0].schema.openAPIV3Schema.properties.spec | fields' | sort
}

# set_field OBJECT FIELD VALUE
set_field() {
    if [[ $2 == *.* ]]; then edit "$1" "spec: {${2%.*}: {${2#*.}: $3}}"; else edit "$1" "spec: {$2: $3}"; fi
}

# walk KIND NAME ROWS
walk() {
    local name invalid valid refusal
    is "$(cut -d '|' -f 1 <<<"$3" | sort)" fields_of "$1"
    while IFS='|' read -r -u 4 name invalid valid refusal; do
        echo "== $name"
        refuses "${name%.*}" set_field "$1/$2" "$name" "$invalid"
        if [[ $refusal ]]; then
            refuses "$refusal" set_field "$1/$2" "$name" "$valid"
        else
            says ' patched' set_field "$1/$2" "$name" "$valid"
            invariants_hold
        fi
    done 4<<<"$3"
}

setup() {
    open_pool
    claim c 'limits: {memory: 1Gi}'
    claim_pod p c
    running p
}

@test "each field of a claim" {
    walk gpuclaim c "$CLAIM_EDITS"
    waits c WaitingForPods 'applies once no pod runs'
    undisturbed p 2048
    k delete pod p
    becomes '2 1Gi/2Gi 20%/50%' gpuclaim/c '.status.summary | "\(.gpus) \(.memory) \(.compute)"'
    invariants_hold
}

@test "each field of a pool, and then the pool is deleted in use" {
    keep_pool
    afterwards apply '{apiVersion: gpupool.io/v1alpha1, kind: GPUPool, metadata: {name: default}, spec: {}}'
    walk gpupool default "$POOL_EDITS"
    undisturbed p 1024

    kubectl delete gpupool default
    claim late 'limits: {memory: 1Gi}'
    waits late PoolNotFound ''
    edit gpuclaim/c 'spec: {limits: {memory: 2Gi}}'
    invariants_hold
    undisturbed p 2048
}

@test "each field of a quota, and then a maximum below what is in use" {
    quota team ''
    walk gpuquota team "$QUOTA_EDITS"
    becomes 'False False' gpuquota/team '[.status.conditions[] | select(.type != "WithinMax").status] | join(" ")'

    edit gpuquota/team 'spec: {pool: null, guaranteed: null, max: {memory: 512Mi}}'
    becomes AboveMax gpuquota/team '.status.conditions[0].reason'
    edit gpuclaim/c 'spec: {limits: {memory: 2Gi}}'
    waits c ExceedsQuota 'max.memory 512 MiB'
    undisturbed p 1024
    eventually 30 is 'A: GPUQuota team is exceeded: memory 1024 of 512' breaches

    edit gpuclaim/c 'spec: {limits: {memory: 400Mi}}'
    becomes True gpuquota/team '.status.conditions[0].status'
    becomes 400Mi gpuclaim/c .status.summary.memory
}
