# Makes and reads objects in the namespace $NS, for the suites and the benchmarks.

IMAGE=${GPUPOOL_SAMPLE_IMAGE:-gpupool-sample:dev}

k() { kubectl -n "$NS" "$@"; }

# field OBJECT FILTER, with jq
field() { k get "$1" -o json | jq -r "$2"; }

# card NODE INDEX FILTER; `.usable` is the MiB that can be handed out.
card() { field "gpunode/$1" ".status.gpus[$2] | .usable = .memoryMiB - .reservedMiB | $3"; }
on_card() { echo "selector: {uuids: [$(card "$1" "$2" .uuid)]}"; }

apply() { k apply -f - <<<"$1"; }

# claim_yaml NAME SPEC
claim_yaml() {
    printf -- '---\n{apiVersion: gpupool.io/v1alpha1, kind: GPUClaim, metadata: {name: %s}, spec: {%s}}\n' "$1" "$2"
}
claim() { apply "$(claim_yaml "$@")"; }
quota() { apply "{apiVersion: gpupool.io/v1alpha1, kind: GPUQuota, metadata: {name: $1}, spec: {$2}}"; }
edit() { k patch "$1" --type merge -p "$2"; }

# container NAME LIMITS [FIELDS]
container() { echo "{name: $1, image: '$IMAGE', resources: {limits: {$2}}, ${3-}}"; }

# pod_yaml NAME METADATA SPEC
pod_yaml() { printf -- '---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {%s}}\n' "$@"; }

# inline_pod NAME LIMITS [SPEC FIELDS]
inline_pod() { apply "$(pod_yaml "$1" "labels: {app: gpu}" "containers: [$(container main "$2")], ${3-}")"; }

# claim_pod NAME CLAIM [SPEC FIELDS]
claim_pod() {
    apply "$(pod_yaml "$1" "labels: {gpupool.io/claim: $2}" "containers: [$(container main '')], ${3-}")"
}

on_node() { echo "nodeSelector: {kubernetes.io/hostname: $(field "node/$1" '.metadata.labels["kubernetes.io/hostname"]')}"; }
