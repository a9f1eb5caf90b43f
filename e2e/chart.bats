#!/usr/bin/env bats
# The chart: how it renders, what its policies and CRDs refuse, and taking the agent off a node.

load helpers
load release

teardown() {
    must select_agents null
    close_namespace
}

render() { helm template gpupool "$CHART" --namespace gpupool-system "$@"; }

# select_agents JSON: with null, the agents run where they did before.
select_agents() {
    kubectl -n "$SYSTEM" patch daemonset gpupool-agent --type merge \
        -p "$(jq -n --arg key "$SUITE_LABEL" ".spec.template.spec.nodeSelector[\$key] = $1")"
    daemons_are_ready
}

@test "helm template needs only a repository, and gives the same each time" {
    local first
    first=$(render --set image.repository=example.com/gpupool)
    [[ $first == *'image: example.com/gpupool:'* ]]
    is "$first" render --set image.repository=example.com/gpupool
}

@test "with every option on, two renders are identical, and have no hook" {
    local first everything=(--values "$BATS_TEST_DIRNAME/local/values.yaml" --values "$CHART/values-gke.yaml"
        --set={metrics.{serviceMonitor,rules,dashboard,tencent},autoscaling}.enabled=true)
    first=$(render "${everything[@]}")
    is "$first" render "${everything[@]}" --no-hooks --is-upgrade --dry-run=server
}

@test "the API server takes what each platform's values render, and they reach the pods" {
    # rendered PLATFORM FILTER: of the objects, as the API server would store them.
    rendered() {
        local manifests objects
        manifests=$(render --namespace "$SYSTEM" --values "$CHART/values-$1.yaml" --set image.repository=example.com/gpupool) &&
            objects=$(kubectl apply --server-side --force-conflicts --dry-run=server -o json -f - <<<"$manifests") &&
            jq -c "def named(\$kind; \$name): .items[] | select(.kind == \$kind and .metadata.name == \$name);
                def pod(\$kind; \$name): named(\$kind; \$name).spec.template.spec;
                def flag(\$name): .containers[0].args[] | select(startswith(\$name)) | ltrimstr(\$name);
                def agent: pod(\"DaemonSet\"; \"gpupool-agent\");
                def controller: pod(\"Deployment\"; \"gpupool-controller\");
                $2" <<<"$objects"
    }
    is '["/run/nvidia/driver"]' rendered gpu-operator '[agent | flag("--driver-root=")]'
    is '["/","/var/lib/kubelet"]' rendered k3s '[agent | flag("--driver-root="), flag("--kubelet-dir=")]'
    is '["/home/kubernetes/bin/nvidia","/home/kubernetes/bin/gpupool",[]]' rendered gke '[
        (agent | flag("--driver-root="), (.volumes[] | select(.name == "state").hostPath.path)),
        [(agent, controller).priorityClassName] -
            named("ResourceQuota"; "gpupool-critical-pods").spec.scopeSelector.matchExpressions[0].values]'
    is '["gpupool-registry","gpupool-registry","gpupool-registry"]' rendered private-registry \
        '[(agent, controller, (controller | flag("--server=") | fromjson)).imagePullSecrets[].name]'
}

@test "a scrape interval that would miss the start of a billing counter is refused" {
    local interval monitored=(--set image.repository=r --set metrics.serviceMonitor.enabled=true)
    for interval in 60s 1m; do
        says "interval: $interval" render "${monitored[@]}" --set metrics.serviceMonitor.interval=$interval
    done
    for interval in 61s 5m 1h; do
        refuses 'at most 60s. A new billing counter' \
            render "${monitored[@]}" --set metrics.serviceMonitor.interval=$interval
    done
}

@test "the pods run only on the architectures of the image, which is amd64 if none is given" {
    # What the agent, the controller and the simulator select, and what the controller is told.
    architectures() {
        render --values "$BATS_TEST_DIRNAME/local/values.yaml" "$@" |
            sed -nE 's/.*kubernetes.io.arch, operator: In, values: (.*) }|.*--architecture=(.*)/\1\2/p' | xargs
    }
    is '[amd64] [amd64] [amd64] amd64' architectures
    is '[amd64] [amd64] [amd64] amd64' architectures --set image.architectures=null
    is '[amd64,arm64] [amd64,arm64] [amd64,arm64] amd64 arm64' architectures --set 'image.architectures={amd64,arm64}'
    refuses architectures render --set image.repository=r --set 'image.architectures={x86_64}'

    "$BATS_TEST_DIRNAME/../scripts/release/chart" "$BATS_TEST_TMPDIR" amd64 arm64
    CHART=$(echo "$BATS_TEST_TMPDIR"/gpupool-*.tgz) \
        is '[amd64,arm64] [amd64,arm64] [amd64,arm64] amd64 arm64' architectures
}

@test "a missing image repository is explained" {
    refuses 'image.repository is not set. Run `make push' render
}

@test "the notes warn of a Kubernetes older than 1.34.2" {
    # helm template prints no notes, so a chart of one template renders them.
    local source=$CHART
    local CHART=$BATS_TEST_TMPDIR/chart
    mkdir -p "$CHART/templates"
    cp "$source"/{Chart.yaml,values.yaml,templates/NOTES.txt} "$CHART"
    echo 'notes: {{ tpl (.Files.Get "NOTES.txt") . | quote }}' >"$CHART/templates/notes.yaml"

    says 'runs Kubernetes v1.34.1, and gpupool needs 1.34.2' render --kube-version 1.34.1
    run -0 render --kube-version 1.34.2-gke.1
    [[ $output == *'gpupool is installed'* && $output != *WARNING* ]]
    refuses incompatible render --kube-version 1.33.9
}

@test "an inline claim and a handle stay tied to their pod" {
    local object objects owner='the controlling ownerReference cannot be'
    inline_pod p 'gpupool.io/memory: 1Gi'
    running p
    objects=("gpuclaim/$(claim_of p)" "resourceclaim/$(field pod/p '.spec.resourceClaims[0].resourceClaimName')")

    for object in "${objects[@]}"; do
        refuses 'gpupool.io/pod-uid cannot be' k label "$object" gpupool.io/pod-uid-
        refuses 'gpupool.io/container cannot be' k label "$object" --overwrite gpupool.io/container=x
        refuses "$owner" edit "$object" '{"metadata": {"ownerReferences": null}}'
        refuses "$owner" k patch "$object" --type json \
            -p '[{"op": "replace", "path": "/metadata/ownerReferences/0/name", "value": "other"}]'
        k label "$object" colour=red
    done

    edit "${objects[0]}" '{"metadata": {"finalizers": ["example.com/held"]}}'
    edit "${objects[0]}" '{"metadata": {"finalizers": null}}'
    # This ends only once the garbage collector has taken the owner off both.
    k delete pod p --cascade=orphan --grace-period=1 --timeout=60s
}

@test "a standing claim cannot be given a controlling owner, and other ResourceClaims are left alone" {
    local owned
    owned=$(field serviceaccount/default '{metadata: {ownerReferences:
        [{apiVersion, kind, name: .metadata.name, uid: .metadata.uid, controller: true}]}}')
    claim c 'pool: none'
    refuses 'gpupool.io/pod-uid cannot be' k label gpuclaim/c gpupool.io/pod-uid=u
    refuses 'the controlling ownerReference cannot be' edit gpuclaim/c "$owned"
    edit gpuclaim/c "${owned/true/false}"

    apply '{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: nic}, spec: {}}'
    edit resourceclaim/nic "$owned"
}

@test "a node's labels show its cards, and the controller can write no other part of it" {
    local cards labels='.metadata.labels | [."gpupool.io/gpu.count", ."gpupool.io/gpu.memory"] | join(" ")'
    local as=(--as "system:serviceaccount:$SYSTEM:gpupool-controller" --dry-run=server)
    cards=$(field "gpunode/$BIG" '.status.gpus | "\(length) \(map(.memoryMiB) | min)"')

    becomes "$cards" "node/$BIG" "$labels"
    is "$(card "$BIG" 0 '.model | gsub(" "; "-")')" field "node/$BIG" '.metadata.labels["gpupool.io/gpu.model"]'
    kubectl label node "$BIG" --overwrite gpupool.io/gpu.count=99 gpupool.io/gpu.memory-
    becomes "$cards" "node/$BIG" "$labels"

    local patch
    for patch in '{"spec": {"unschedulable": true}}' '{"metadata": {"annotations": {"a": "b"}}}' \
        '{"metadata": {"labels": {"a": "b"}}}' '{"metadata": {"labels": {"kubernetes.io/os": null}}}'; do
        refuses 'may change only' kubectl patch --type merge -f - "${as[@]}" -p "$patch" \
            <<<"{apiVersion: v1, kind: Node, metadata: {name: $BIG}}"
    done
}

@test "a pool's selectors take only what a label could be" {
    pool() {
        kubectl create --dry-run=server -f - \
            <<<"{apiVersion: gpupool.io/v1alpha1, kind: GPUPool, metadata: {name: $NS}, spec: {$1}}"
    }
    local selector
    for selector in nodeSelector namespaceSelector; do
        pool "$selector: {matchLabels: {example.com/A_b: v1.2, empty: ''},
            matchExpressions: [{key: example.com/c, operator: In, values: [d-e]}]}"
        refuses "a label's key is" pool "$selector: {matchLabels: {'a b': c}}"
        refuses "a label's key is" pool "$selector: {matchExpressions: [{key: a/b/c, operator: Exists}]}"
        refuses 'matchLabels.a in body should match' pool "$selector: {matchLabels: {a: 'H100*'}}"
        refuses 'values[0] in body should match' \
            pool "$selector: {matchExpressions: [{key: a, operator: In, values: ['b,c']}]}"
    done
}

@test "a wide listing of pools gives the reason of Ready" {
    says REASON kubectl get gpupools -o wide
    says " $(field gpupool/default '.status.conditions[] | select(.type == "Ready").reason') " \
        kubectl get gpupool default -o wide
}

@test "a node whose agent is taken off keeps its cards, and gets no work until it is back" {
    local cards ready='.status.conditions[] | select(.type == "Ready") | "\(.status) \(.reason)"'
    cards=$(field "gpunode/$BIG" .status.gpus)

    select_agents '"nowhere"'
    becomes 'False AgentStopped' "gpunode/$BIG" "$ready"
    is "$cards" field "gpunode/$BIG" .status.gpus
    claim c "$(on_card "$BIG" 0)"
    becomes Pending gpuclaim/c .status.phase

    select_agents null
    becomes 'True DriverReady' "gpunode/$BIG" "$ready"
    bound c
}
