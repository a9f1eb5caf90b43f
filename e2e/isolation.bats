#!/usr/bin/env bats
# What a container is shown of its slice, and what becomes of one that goes round the limiter.

load helpers

smi() { k exec "$1" -- gpupool-smi --json | jq -r "$2"; }

# bypass POD MIB: holds memory through the real driver, which the loader takes before the limiter.
bypass() {
    k exec "$1" -- sh -c "LD_PRELOAD=/opt/gpupool/driver/libcuda.so.1 \
        gpu-probe --allocate $2 --hold 600 >/tmp/bypass 2>&1 &"
    eventually 20 says allocated k exec "$1" -- cat /tmp/bypass
}

offenders() { kubectl get gpunodes -o json | jq '[.items[].status.offenders[]?] | length'; }

@test "gpupool-smi shows a slice, and a whole card" {
    claim slice 'requests: {compute: 20}, limits: {memory: 2Gi, compute: 40}'
    claim whole 'mode: Physical'
    claim_pod sliced slice
    claim_pod entire whole
    running sliced
    running entire

    is 'Virtual 2048 20 40 1 gpu-busy' smi sliced '[.mode, (.gpus[] | .memory.limitMiB,
        .compute.requestPercent, .compute.limitPercent, (.processes[] | .pid, .name))] | join(" ")'
    eventually 20 is true smi sliced '.gpus[0].compute.usedPercent | . > 20 and . < 60'
    says 'Memory (MiB)' k exec sliced -- gpupool-smi
    is "Physical $(field gpuclaim/whole '.status.allocations[0].gpu') true" \
        smi entire '[.mode, (.gpus[] | .uuid, .memory.usedMiB > 0)] | join(" ")'
}

@test "a program built on musl runs beside the limiter, and is told nothing" {
    musl-gcc -o "$BATS_TEST_TMPDIR/hello" -Wl,--dynamic-linker=/musl/loader -x c - \
        <<<$'#include <stdio.h>\nint main(void) { return puts("well") < 0; }'
    k create configmap musl --from-file "$BATS_TEST_TMPDIR/hello" \
        --from-file loader=/lib/ld-musl-x86_64.so.1
    claim slice 'limits: {memory: 1Gi}'
    apply "$(pod_yaml tenant 'labels: {gpupool.io/claim: slice}' "restartPolicy: Never,
        volumes: [{name: musl, configMap: {name: musl, defaultMode: 0555}}],
        containers: [$(container main '' \
        'command: [/musl/hello], volumeMounts: [{name: musl, mountPath: /musl}]')]")"

    becomes Succeeded pod/tenant .status.phase
    is well k logs tenant
}

@test "memory that the limiter did not see is charged, and refunded" {
    claim slice 'limits: {memory: 4Gi}'
    claim_pod tenant slice
    running tenant

    bypass tenant 2000
    eventually 30 is true smi tenant '.gpus[0].memory.unseenMiB >= 2000'
    says CUDA_ERROR_OUT_OF_MEMORY k exec tenant -- gpu-probe --allocate 2000
    is 0 offenders

    # shellcheck disable=SC2016 # expanded in the pod
    k exec tenant -- sh -c 'kill "$(pidof gpu-probe)"'
    eventually 30 k exec tenant -- gpu-probe --allocate 2000
}

@test "a pod that goes round the limiter is evicted, and those beside it are not" {
    claim shared "limits: {memory: 2Gi}, $(on_card "$BIG" 0)"
    claim other "limits: {memory: 2Gi}, $(on_card "$BIG" 0)"
    claim_pod culprit shared
    claim_pod sibling shared
    claim_pod neighbour other
    running culprit
    running sibling
    running neighbour

    bypass culprit 4096
    eventually 60 says 'LimitBypassed: ' events_of culprit
    told culprit 'beyond its limit of 2048 MiB'
    k wait --for=delete pod/culprit --timeout=60s
    eventually 30 is 0 offenders

    is 'Running 0 null,Running 0 null' field pods '[.items[] |
        "\(.status.phase) \(.status.containerStatuses[0].restartCount) \(.metadata.deletionTimestamp)"] | join(",")'
    held_to neighbour 2048
    eventually 30 held_to sibling 2048
}
