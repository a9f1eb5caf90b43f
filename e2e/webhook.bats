#!/usr/bin/env bats
# Admission, against the real API server. No pod here has to run.

load helpers

SLICE='{gpupool.io/memory: 1Gi}'

# pod METADATA LIMITS [CONTAINER FIELDS] [SPEC FIELDS]. The gate keeps it out of the pool's queue.
pod() {
    pod_yaml p "$1" "schedulingGates: [{name: example.com/held}],
        containers: [{name: main, image: none, resources: {limits: $2}, ${3-}}], ${4-}"
}

# workload KIND LIMITS
workload() {
    local version=apps/v1 policy=Always spec='selector: {matchLabels: {app: w}}, '
    [[ $1 != *Job ]] || version=batch/v1 policy=Never spec=
    spec+="template: {metadata: {labels: {app: w}}, spec: {restartPolicy: $policy,
        schedulingGates: [{name: example.com/held}],
        containers: [{name: main, image: none, resources: {limits: $2}}]}}"
    [[ $1 != CronJob ]] || spec="schedule: '@daily', jobTemplate: {spec: {$spec}}"
    printf 'apiVersion: %s\nkind: %s\nmetadata: {name: w}\nspec: {%s}\n' "$version" "$1" "$spec"
}

rehearse() { k create --dry-run=server -f - -o "jsonpath=${2-}{''}" <<<"$1"; }
requests_of() { rehearse "$1" '{.metadata.annotations.gpupool\.io/requests}'; }

authorities() {
    kubectl -n "$SYSTEM" get secret gpupool-webhook-tls -o 'jsonpath={.data.ca\.crt}'
}

is_published() {
    local bundles
    bundles=$(kubectl get mutatingwebhookconfiguration gpupool \
        -o 'jsonpath={range .webhooks[*]}{.clientConfig.caBundle}{"\n"}{end}' | sort | uniq)
    [[ $bundles && $bundles == "$(authorities)" ]]
}

@test "each dialect becomes a claim's spec" {
    while IFS='|' read -r metadata limits spec; do
        says "{\"main\":$spec}" requests_of "$(pod "$metadata" "{$limits}")"
    done <<'EOF'
|gpupool.io/memory: 3001Mi, gpupool.io/compute: 17|{"limits":{"memory":"3001Mi","compute":17}}
annotations: {gpupool.io/spec: "limits: {memory: 25%}"}||{"limits":{"memory":"25%"}}
|aliyun.com/gpu-mem: 10, aliyun.com/gpu-core.percentage: 60|{"limits":{"memory":"10Gi","compute":60}}
labels: {aliyun.com/gpu-count: "2"}|aliyun.com/gpu-mem: 8|{"limits":{"memory":"4Gi"},"count":2}
|volcano.sh/gpu-mem.128Mi: 1000|{"limits":{"memory":"125Gi"}}
|nvidia.com/gpu: 0.5|{"limits":{"memory":"50%"}}
|nvidia.com/gpu: 2|{"count":2}
|tencent.com/vcuda-core: 200|{"count":2,"mode":"Physical"}
|tencent.com/vcuda-memory: 30|{"limits":{"memory":"7680Mi"}}
|nvidia.com/gpumem: 3000|{"limits":{"memory":"3000Mi"}}
|volcano.sh/vgpu-memory-percentage: 50|{"limits":{"memory":"50%"}}
annotations: {gpu-fraction: "0.5", gpu-fraction-num-devices: "2"}||{"limits":{"memory":"50%"},"count":2}
annotations: {gpu-memory: "2000"}||{"limits":{"memory":"2000Mi"}}
EOF
}

@test "a bad request is refused with its key and the rule" {
    while IFS='|' read -r metadata limits message; do
        refuses "$message" rehearse "$(pod "$metadata" "{$limits}")"
    done <<'EOF'
|gpupool.io/memory: 4000|means bytes, and the least is 1Mi; write 4000Mi
|gpupool.io/memroy: 1Gi|unknown resource gpupool.io/memroy
annotations: {gpupool.io/spec: "colour: red"}||unknown field "colour"
annotations: {gpupool.io/claim: c}||must be a label
|aliyun.com/gpu-core.percentage: 60|needs memory: add aliyun.com/gpu-mem
|volcano.sh/gpu-core.percentage: 60|needs memory: add volcano.sh/gpu-mem.128Mi
|nvidia.com/gpu: 1.5|write 1 or 2
|nvidia.com/gpumem: 16Gi|for 16Gi write 16384
|nvidia.com/mig-1g.5gb: 1|nvidia.com/mig-1g.5gb (NVIDIA's MIG instance) is not translated
annotations: {gpupool.io/spec: "{limits: {memory: 1Gi}"}||gpupool.io/spec: at the end: did not find
annotations: {gpu-fraction: "1.0"}||between 0 and 1, such as 0.5
EOF
}

@test "a misspelt label draws a warning" {
    says 'gpupool.io/cliam has no effect' rehearse "$(pod 'labels: {gpupool.io/cliam: c}' '{}')"
    says 'gpupool.io/cliam has no effect' \
        rehearse "$(workload CronJob '{}' | sed 's|app: w|gpupool.io/cliam: c|')"
    run -0 rehearse "$(pod 'labels: {gpupool.io/claim: c}' '{}')"
    [[ $output != *Warning* ]]
}

@test "a request on a workload, and not on its template, draws a warning" {
    local kind label='s|{name: w}|{name: w, labels: {gpupool.io/claim: c}}|'
    for kind in Deployment ReplicaSet StatefulSet DaemonSet Job CronJob; do
        says "gpupool.io/claim has no effect on the $kind itself" \
            rehearse "$(workload $kind '{}' | sed "$label")"
    done
    says 'gpupool.io/spec has no effect on the CronJob itself: move it to spec.jobTemplate.spec.' \
        rehearse "$(workload CronJob '{}' |
            sed 's|jobTemplate: {|&metadata: {annotations: {gpupool.io/spec: "count: 1"}}, |')"
    run -0 rehearse "$(workload Job '{}' | sed "$label; s|app: w|gpupool.io/claim: c|")"
    [[ $output != *Warning* ]]
}

@test "a slice that no CUDA context fits in draws a warning" {
    says 'Warning: container main: a slice of 100 MiB is smaller than a CUDA context' \
        rehearse "$(pod '' '{gpupool.io/memory: 100Mi}')"
}

@test "a copy for debugging is told how to keep its GPU" {
    apply "$(pod '' "$SLICE")"
    says 'add --keep-annotations' k debug p --profile=general --copy-to=bare --image=none
    is null field pod/bare .spec.resourceClaims
    k debug p --profile=general --copy-to=kept --image=none --keep-annotations
    is gpupool field pod/kept '.spec.resourceClaims[].name'
}

@test "every kind of template is checked, and can hold a fraction" {
    for kind in Deployment ReplicaSet StatefulSet DaemonSet Job CronJob; do
        refuses 'for 10G write 10' rehearse "$(workload $kind '{aliyun.com/gpu-mem: 10G}')"
        says '"nvidia.com/gpu":"1000200"' rehearse "$(workload $kind '{nvidia.com/gpu: 200m}')" \
            '{..limits}'
    done
}

@test "a fraction reaches the pods, and so does a change to it" {
    has_pod_with() { k get pods -o yaml | grep -qF "\"memory\":\"$1\""; }

    apply "$(workload Deployment '{nvidia.com/gpu: 200m}')"
    eventually 60 has_pod_with 20%
    apply "$(workload Deployment '{nvidia.com/gpu: 200m}')"
    says '<1>' k get deployment w -o 'jsonpath=<{.metadata.generation}>'
    apply "$(workload Deployment '{nvidia.com/gpu: 300m}')"
    eventually 60 has_pod_with 30%
}

@test "a translated pod leaves volcano for the default scheduler, with a warning" {
    run -0 \
        rehearse "$(pod '' '{nvidia.com/gpu: 1}' '' 'schedulerName: volcano')" \
        '<{.spec.schedulerName}>'
    [[ $output == *'<default-scheduler>'* ]]
    [[ $output == *'Warning: the default scheduler takes the place of volcano'* ]]
}

@test "where translation is off, only our own requests are touched" {
    kubectl label namespace "$NS" --overwrite gpupool.io/translate=disabled
    untouched() {
        [[ $(rehearse "$(pod '' '{nvidia.com/gpu: 1}')" '{..limits}{..claims}') == \
            '{"nvidia.com/gpu":"1"}' ]]
    }
    eventually 60 untouched
    rehearse "$(pod '' '{nvidia.com/mig-1g.5gb: 1}')"
    says '"memory":"1Gi"' requests_of "$(pod '' "$SLICE")"
    says '<>' \
        rehearse "$(pod '' '{}' '' 'resourceClaims: [{name: x, resourceClaimName: gpupool-x}]')" \
        '<{.spec.resourceClaims}>'
}

@test "a pod stays valid under Pod Security restricted" {
    kubectl label namespace "$NS" pod-security.kubernetes.io/enforce=restricted
    says '"memory":"1Gi"' requests_of "$(pod '' '{aliyun.com/gpu-mem: 1}' 'securityContext: {
        runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]},
        seccompProfile: {type: RuntimeDefault}}')"
}

@test "a copy of a pod keeps its request and gets a handle of its own" {
    local field='{.spec.resourceClaims[*].resourceClaimName}' copy first second
    apply "$(pod '' "$SLICE")"
    copy=$(k get pod p -o yaml |
        sed 's/^  name: p$/  name: q/; /^  resourceVersion:/d')
    first=$(k get pod p -o "jsonpath=$field")
    second=$(rehearse "$copy" "$field")
    [[ $first =~ ^gpupool-[a-z0-9]{16}$ && $second =~ ^gpupool-[a-z0-9]{16}$ ]]
    [[ $first != "$second" ]]
    says '"memory":"1Gi"' requests_of "$copy"
}

@test "a pod's manifest can be applied again, but its request cannot change" {
    local fields='schedulerName: volcano, tolerations: [{key: spot, operator: Exists}]'
    apply "$(pod '' '{aliyun.com/gpu-mem: 1}' '' "$fields")"
    apply "$(pod '' '{aliyun.com/gpu-mem: 1}' '' "$fields")"
    refuses 'cannot be changed' apply "$(pod '' '{aliyun.com/gpu-mem: 2}' '' "$fields")"
    refuses 'gpupool.io/claim cannot be' k label pod p gpupool.io/claim=c
    refuses 'gpupool.io/requests cannot be' k annotate pod p gpupool.io/requests-
    k label pod p colour=red
}

@test "so can one that asks in annotations" {
    apply "$(pod 'annotations: {gpu-memory: "512"}' '{}')"
    apply "$(pod 'annotations: {gpu-memory: "512"}' '{}')"
    is null field pod/p '.metadata.annotations["gpu-memory"]'
    refuses 'cannot be changed' apply "$(pod 'annotations: {gpu-memory: "1024"}' '{}')"
}

@test "a privileged container can have whole cards only" {
    local privileged='securityContext: {privileged: true}'
    naming() { rehearse "$(pod "labels: {gpupool.io/claim: $1}" '{}' "$privileged")" '{..claims}'; }

    refuses 'container main is privileged' rehearse "$(pod '' "$SLICE" "$privileged")"
    refuses 'does not exist' naming slice
    # No pool has this name, so the claims hold no card.
    claim slice 'pool: none, limits: {memory: 1Gi}'
    refuses 'cannot be held to a Virtual claim' naming slice
    claim whole 'pool: none, count: 1'
    says '"request":"main"' naming whole
}

@test "translation does not lift a ResourceQuota until there is a GPUQuota" {
    k create quota budget --hard=requests.nvidia.com/gpu=1
    eventually 60 refuses 'ResourceQuota budget limits nvidia.com/gpu' \
        rehearse "$(pod '' '{nvidia.com/gpu: 2}')"
    quota budget 'max: {compute: 100}'
    eventually 60 says '"count":2' requests_of "$(pod '' '{nvidia.com/gpu: 2}')"
}

@test "a wrong caBundle is repaired" {
    kubectl patch mutatingwebhookconfiguration gpupool --type=json \
        -p '[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"},
             {"op": "replace", "path": "/webhooks/2/clientConfig/caBundle", "value": "eA=="}]'
    eventually 60 is_published
    eventually 60 requests_of "$(pod '' "$SLICE")"
}

@test "a lost certificate is replaced, and no admission fails meanwhile" {
    local before deadline=$((SECONDS + 20))
    before=$(authorities)
    kubectl -n "$SYSTEM" patch secret gpupool-webhook-tls -p '{"data": null}'
    while ((SECONDS < deadline)); do
        says '"memory":"1Gi"' requests_of "$(pod '' "$SLICE")"
        sleep 0.2
    done
    eventually 60 is_published
    [[ $(authorities) != "$before" ]]
}

# bats test_tags=soak
@test "a certificate that expires tomorrow is renewed, and no admission fails meanwhile" {
    local dir=$BATS_TEST_TMPDIR deadline=$((SECONDS + 30))
    certify() {
        openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
            -keyout "$dir/$1.key" -out "$dir/$1.crt" -subj "/CN=$1" "${@:2}"
    }
    certificate() { NS=$SYSTEM field secret/gpupool-webhook-tls '.data["tls.crt"] | @base64d'; }
    certify ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
    certify tls -CA "$dir/ca.crt" -CAkey "$dir/ca.key" -addext extendedKeyUsage=serverAuth \
        -addext "subjectAltName=DNS:gpupool-webhook.$SYSTEM.svc"
    # As in the controller's own renewals, the authority that is in use stays trusted.
    authorities | base64 -d >>"$dir/ca.crt"
    kubectl -n "$SYSTEM" patch secret gpupool-webhook-tls --type merge -p "data: {ca.crt: $(base64 -w0 "$dir/ca.crt"),
        tls.crt: $(base64 -w0 "$dir/tls.crt"), tls.key: $(base64 -w0 "$dir/tls.key")}"

    while ((SECONDS < deadline)); do
        says '"memory":"1Gi"' requests_of "$(pod '' "$SLICE")"
        sleep 0.2
    done
    says 'expires soon' kubectl -n "$SYSTEM" logs -l app.kubernetes.io/component=controller --tail=-1 --since=1m
    certificate | openssl x509 -checkend $((300 * 86400))
    is_published
    invariants_hold
}

@test "the controller can read and create no Secret but its own" {
    local as=(kubectl -n "$SYSTEM" "--as=system:serviceaccount:$SYSTEM:gpupool-controller")
    refuses forbidden "${as[@]}" get secrets
    refuses 'may create only' "${as[@]}" create secret generic other --dry-run=server
}
