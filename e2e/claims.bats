#!/usr/bin/env bats
# Binding, waiting, quotas and pools, with no pods.

load helpers

refused() { says "$1" claim bad "$2" && run ! k get gpuclaim bad; }
row() { k get "$1" --no-headers | awk '{NF--; print}'; } # without its age

@test "bad claims are refused at apply, with the field and the rule" {
    refused 'spec.limits.memory' 'limits: {memory: 4096}'
    refused '4096 means bytes; write 4096Mi' 'limits: {memory: 4096}'
    refused '4096 means bytes; write 4096Mi' 'limits: {memory: "4096"}'
    refused 'must be a size such as 512Mi' 'limits: {memory: 10GB}'
    refused 'must be a size such as 512Mi' 'limits: {memory: 500m}'
    refused 'must be a size such as 512Mi' 'limits: {memory: -1Gi}'
    refused 'must be from 1Mi to 16Ti' 'limits: {memory: 0}'
    refused 'must be from 1Mi to 16Ti' 'limits: {memory: 4k}'
    refused 'must be from 1Mi to 16Ti' 'limits: {memory: "1e99"}'
    refused 'a share must be above 0% and at most 100%' 'limits: {memory: 101%}'
    refused 'a share must be above 0% and at most 100%' 'limits: {memory: 0.0%}'
    refused 'must be a whole percent from 1 to 100' 'limits: {memory: 1Gi, compute: 101}'
    refused 'spec.limits.compute' 'limits: {memory: 1Gi, compute: 0.5}'
    refused 'a Virtual claim must give memory' 'limits: {compute: 30}'
    refused 'a Virtual claim must give memory' 'mode: Virtual'
    refused 'a Physical claim has whole cards' 'mode: Physical, limits: {memory: 1Gi}'
    refused 'must not exceed limits.memory' 'limits: {memory: 1Gi}, requests: {memory: 1025Mi}'
    refused 'must not exceed limits.memory' 'limits: {memory: 9.5%}, requests: {memory: 10%}'
    refused 'must both be sizes or both be shares' 'limits: {memory: 50%}, requests: {memory: 1Gi}'
    refused 'must not exceed limits.compute' 'limits: {memory: 1Gi, compute: 9%}, requests: {compute: 10}'
    refused 'spec.count' 'count: 0'
    refused 'unknown field "spec.limit"' 'limit: {memory: 1Gi}'
    says 'spec.max.memory' quota bad 'max: {memory: 4096}'

    claim good 'limits: {memory: 1Gi}'
    says 'spec.pool: Invalid value' edit gpuclaim/good '{"spec": {"pool": "other"}}'
    says 'cannot be changed' edit gpuclaim/good '{"spec": {"selector": {"models": ["x"]}}}'
}

@test "every spelling that the API server accepts is one that the controller reads" {
    local index=0 memory
    for memory in 1Mi:1Mi 512Ki:1Mi 1048577:2Mi 1.5Gi:1536Mi 1G:954Mi '"1e9":954Mi' 0.0001%:1Mi; do
        claim "c$((++index))" "limits: {memory: ${memory%:*}, compute: 1%}"
        becomes "${memory#*:}" "gpuclaim/c$index" '.status.allocations[0].limits.memory'
    done
    apply '{apiVersion: gpupool.io/v1alpha1, kind: GPUClaim, metadata: {name: empty}}'
    becomes Physical gpuclaim/empty '.status.allocations[0].mode'
}

@test "a claim that can never fit says so, and holds nobody up" {
    claim huge 'limits: {memory: 15Ti}'
    claim many 'count: 64'
    claim rare 'selector: {models: [no-such-model]}'
    claim lost 'pool: nowhere'
    claim small 'limits: {memory: 1Mi}'
    waits huge NoMatchingGPU 'are too small'
    waits many NoMatchingGPU 'on nodes without enough such GPUs'
    waits rare NoMatchingGPU 'are another model'
    waits lost PoolNotFound 'GPUPool nowhere does not exist'
    bound small
    becomes 4 gpupool/default '.status.claims | .pending + .bound'
}

@test "100 claims of 1% share one card; the next takes another; one that waits binds when room appears" {
    local slice='limits: {memory: 1%, compute: 1}' index full
    apply "$(for index in {1..100}; do claim_yaml "c$index" "$slice"; done)"
    becomes '100 1' gpuclaims '[.items[].status.allocations[]?.gpu] | "\(length) \(unique | length)"'
    full=$(field gpuclaim/c1 '.status.allocations[0].gpu')

    claim next "$slice"
    bound next
    [[ $(field gpuclaim/next '.status.allocations[0].gpu') != "$full" ]]

    claim late "$slice, selector: {uuids: [$full]}"
    waits late WaitingForCapacity 'needs 1 x 1% memory and 1% compute; of'
    k delete gpuclaim c7
    becomes "$full" gpuclaim/late '.status.allocations[0].gpu'
    ledgers_are_sound
}

@test "the last MiB fits, one more waits with the figures, and the oldest is served first" {
    local mib card
    mib=$(card "$BIG" 0 .usable) card=$(on_card "$BIG" 0)
    claim most "limits: {memory: $((mib - 100))Mi}, $card"
    bound most
    claim rest "limits: {memory: 100Mi}, $card"
    bound rest
    k delete gpuclaim rest
    claim older "limits: {memory: $((mib - 99))Mi}, $card"
    waits older WaitingForCapacity '1 is too full (largest gap 100 MiB)'
    claim newer "limits: {memory: $((mib - 99))Mi}, $card"
    claim rest "limits: {memory: 99Mi}, $card"
    waits rest WaitingForCapacity '1 is held for a claim ahead of it'
    k delete gpuclaim most
    bound older
    waits newer WaitingForCapacity 'largest gap 99 MiB'
}

@test "a card is whole or sliced, never both" {
    claim slice "limits: {memory: 1Mi}, $(on_card "$BIG" 0)"
    bound slice
    claim whole "$(on_card "$BIG" 0)"
    waits whole WaitingForCapacity '1 is carrying slices'
    k delete gpuclaim slice
    bound whole
    claim slice "limits: {memory: 1Mi}, $(on_card "$BIG" 0)"
    waits slice WaitingForCapacity '1 is taken whole'
}

@test "a quota's maximum counts all cards of a claim, and can be raised and lowered" {
    quota team 'max: {memory: 4096Mi}'
    claim pair 'count: 2, limits: {memory: 2048Mi}'
    bound pair
    claim more 'limits: {memory: 1Mi}'
    claim never 'limits: {memory: 4097Mi}'
    waits more WaitingForQuota 'GPUQuota team has max.memory 4096 MiB with 4096 MiB in use'
    waits never ExceedsQuota 'this counts for 4097 MiB'
    eventually 10 is 'team * * - 4Gi/4Gi 0/- 1/- 2' row gpuquota/team

    quota team 'max: {memory: 4097Mi}'
    bound more
    quota team 'max: {memory: 0}'
    becomes AboveMax gpuquota/team '.status.conditions[0].reason'
    is 2 booked_claims
}

@test "an idle claim follows edits of its amounts, count and mode, on the same card" {
    claim c 'limits: {memory: 1Gi}'
    bound c
    local first
    first=$(field gpuclaim/c '.status.allocations[0].gpu')
    edit gpuclaim/c '{"spec": {"limits": {"memory": "2Gi"}, "count": 2}}'
    becomes "2 2Gi $first" gpuclaim/c '.status.allocations | "\(length) \(.[0].limits.memory) \(.[0].gpu)"'
    edit gpuclaim/c '{"spec": {"limits": {"memory": "15Ti"}}}'
    waits c NoMatchingGPU 'too small'
    is 'Bound 2Gi' field gpuclaim/c '.status | "\(.phase) \(.allocations[0].limits.memory)"'
    edit gpuclaim/c '{"spec": {"limits": null}}'
    becomes "Physical $first" gpuclaim/c '.status.allocations[0] | "\(.mode) \(.gpu)"'
}

@test "the tables say what is booked" {
    local model cards gib
    model=$(card "$BIG" 0 .model) cards=$(field "gpunode/$BIG" '.status.gpus | length')
    claim slice "limits: {memory: 10Gi, compute: 60}, requests: {compute: 30}, $(on_card "$BIG" 0)"
    claim never 'limits: {memory: 25%}, count: 64'
    eventually 10 is "slice Bound Virtual 1 10Gi 30%/60% $BIG" row gpuclaim/slice
    eventually 10 is 'never Pending Virtual 64 25% - NoMatchingGPU' row gpuclaim/never

    gib=$(field "gpunode/$BIG" '.spec.summary.memory | split("/")[1]')
    is "$BIG True default $cards x $model 0 1 $((cards - 1)) 10Gi/$gib 30/${cards}00 1" row "gpunode/$BIG"
    cards=$(field gpunodes '[.items[].status.gpus[]] | length')
    eventually 10 says " $cards 0 1 $((cards - 1)) 10Gi/" row gpupool/default
    says " 30/${cards}00 1" row gpupool/default
    is "$(field gpunodes '[.items[].status.gpus[] | .memoryMiB - .reservedMiB] | add')" \
        field gpupool/default '.status.capacity.memory | capture("(?<n>[0-9]+)(?<u>.)") |
            (.n | tonumber) * {M: 1, G: 1024, T: 1048576}[.u]'
}

@test "a ledger's fields have no owners, unless a server-side apply needs them" {
    local node
    label_by_apply() {
        kubectl apply --server-side -f - \
            <<<"{apiVersion: gpupool.io/v1alpha1, kind: GPUNode, metadata: {name: $node, labels: {$1}}}"
    }
    owners() { kubectl get gpunode "$node" --show-managed-fields -o 'jsonpath={.metadata.managedFields}'; }

    claim first 'limits: {memory: 1Gi}'
    bound first
    node=$(field gpuclaim/first .status.summary.node)
    is '' owners

    label_by_apply 'team: a'
    claim second "limits: {memory: 1Gi}, selector: {uuids: [$(field gpuclaim/first '.status.allocations[0].gpu')]}"
    bound second
    label_by_apply 'team: b'
    is b field "gpunode/$node" .metadata.labels.team
    label_by_apply ''
    is null field "gpunode/$node" .metadata.labels.team
    kubectl patch gpunode "$node" --type json -p '[{"op": "add", "path": "/metadata/managedFields", "value": [{}]}]'
}

@test "a node that two pools match stays with the older, and the other says so" {
    kubectl apply -f - <<<"{apiVersion: gpupool.io/v1alpha1, kind: GPUPool, metadata: {name: $NS,
        labels: {$SUITE_LABEL: 'yes'}}, spec: {namespaceSelector: {matchLabels: {team: a}}}}"
    eventually 10 says "Node $BIG stays with the older GPUPool default" field "gpupool/$NS" '.status.conditions[].message'
    claim c "pool: $NS"
    waits c PoolNotFound "does not admit namespace $NS"
    kubectl label namespace "$NS" team=a
    waits c NoMatchingGPU 'the pool has no GPUs'
}

@test "tenants manage claims, read quotas and pools, and see no ledger" {
    k create rolebinding tenant --clusterrole admin --user tenant
    may() { k auth can-i --as tenant "$@" 2>/dev/null || true; }
    eventually 10 is yes may create gpuclaims
    is yes may list gpuquotas
    is yes may list gpupools
    is no may update gpuclaims --subresource status
    is no may update gpuquotas
    is no may update gpupools
    is no may get gpunodes
    says 'only gpupool creates ResourceClaims' apply \
        '{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpupool-0123456789abcdef}, spec: {}}'
}
