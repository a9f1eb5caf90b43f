#!/usr/bin/env bats
# The metrics, the dashboard and the alerts, through a real Prometheus. The tests share one workload,
# and run in order. This restarts the agents, and needs a clock that agrees with the cluster's.

load helpers
load prometheus

DOCS=$BATS_TEST_DIRNAME/../docs/metrics.md

setup_file() {
    open_namespace
    export NS
    quota team 'max: {memory: 1000Gi}'
    claim standing "limits: {memory: 1Gi, compute: 25}, $(on_card "$BIG" 0)"
    claim shared "limits: {memory: 2Gi, compute: 50}, $(on_card "$BIG" 0)"
    claim whole "mode: Physical, $(on_card "$BIG" 1)"
    bound whole
    claim waiting "limits: {memory: 1Gi}, $(on_card "$BIG" 1)"
    apply "$(pod_yaml pair 'labels: {gpupool.io/claim: shared}, annotations: {gpupool.io/containers: "idle,busy"}' \
        "containers: [$(container idle '' 'command: [sleep, 1d]'), $(container busy '')]")"
    claim_pod alone whole
    start_prometheus
    start_signallers
    k wait --for=condition=Ready pod/pair pod/alone --timeout=150s
}

teardown_file() {
    stop_prometheus
    BATS_TEST_COMPLETED=1 close_namespace
    [[ ! -f $BATS_FILE_TMPDIR/agent.json ]] ||
        kubectl -n "$SYSTEM" patch daemonset gpupool-agent --type json --patch-file "$BATS_FILE_TMPDIR/agent.json"
    must daemons_are_ready
    steps_passed
}

setup() { :; }
teardown() { :; }

# page POD PORT PATH
page() { kubectl get --raw "/api/v1/namespaces/$SYSTEM/pods/$1:$2/proxy/$3"; }
agent_page() { page "$(agent_pod "$BIG")" "$@"; }
both_pages() { agent_page 8081 metrics && page "$(leader_pod)" 8081 metrics; }

# of METRIC LABELS: a selector in this namespace.
of() { echo "gpupool_$1{namespace=\"$NS\", $2}"; }

@test "monitoring is off by default, and with the values of a release that had none" {
    local kinds='map(.kind, .metadata.name) | any(test("Monitor|Prometheus|metrics|dashboard"))' objects
    is true jq "$kinds" "$MONITORING"
    for objects in "$(render_objects)" "$(render_objects --set metrics=null)"; do
        is false jq "$kinds" <(echo "$objects")
        [[ $objects == *DaemonSet* && $objects != *5678* ]]
    done
    is '' rendered DaemonSet '.. | .hostPort? // empty'
    says '"hostPort": 5678' render_objects --set metrics.tencent.enabled=true,metrics.tencent.hostPort=true
}

@test "each alert fires for its fault, and none on a cluster that is well" {
    local alert
    promtool test rules "$BATS_TEST_DIRNAME/alerts_test.yaml"
    for alert in $(rendered PrometheusRule '.spec.groups[].rules[].alert'); do
        grep -F "alertname=\"$alert\", alertstate=\"firing\"" "$BATS_TEST_DIRNAME/alerts_test.yaml"
        grep -F "\`$alert\`" "$DOCS"
    done
}

@test "both endpoints are clean, and the manual has each of their metrics and no other" {
    both_pages >"$BATS_TEST_TMPDIR/text"
    promtool check metrics <"$BATS_TEST_TMPDIR/text"
    diff <(awk '$2 == "TYPE" { print $3 }' "$BATS_TEST_TMPDIR/text" | sort) \
        <(grep '^|' "$DOCS" | grep -oE 'gpupool_\w+' | sort -u)

    # shellcheck disable=SC2016 # Markdown's
    sed -n '/^scrape_configs:/,/^```$/{/^```/!p}' "$DOCS" | grep -v kubernetes_sd_configs >"$BATS_TEST_TMPDIR/config.yaml"
    promtool check config "$BATS_TEST_TMPDIR/config.yaml"
}

@test "cards, claims and containers show what they book and what they use" {
    local gpu
    gpu="gpu=\"$(card "$BIG" 0 .uuid)\", node=\"$BIG\""
    eventually 30 within 0.3 0.6 "$(of container_compute_used_ratio 'pod="pair", container="busy"')"
    is 0 value "$(of container_memory_used_bytes 'pod="pair", container="idle"')"
    within 16 2048 "$(of container_memory_used_bytes 'pod="pair", container="busy"') / 2^20"

    is 0.5 value "$(of claim_compute_booked_ratio 'claim="shared"')"
    eventually 10 within 0.3 0.6 "$(of claim_compute_used_ratio 'claim="shared"')"
    is $((2 << 30)) value "$(of claim_memory_enforced_bytes 'claim="shared"')"
    is 0 value "$(of claim_memory_used_bytes 'claim="standing"')"
    eventually 15 within 0.6 1 "$(of claim_compute_used_ratio 'claim="whole"')"

    is $((3 << 30)) value "gpupool_gpu_memory_booked_bytes{$gpu}"
    is 0.75 value "gpupool_gpu_compute_booked_ratio{$gpu}"
    within 16 2048 "gpupool_gpu_memory_used_bytes{$gpu} / 2^20"
    is 1 value "gpupool_gpu_info{$gpu, mode=\"Virtual\", state=\"Active\"}"
    is 1 value "$(of pod_prepared "pod=\"pair\", uid=\"$(field pod/pair .metadata.uid)\"")"
}

@test "an upgrade turns on Tencent's endpoints" {
    local container=/spec/template/spec/containers/0 usage
    kubectl -n "$SYSTEM" get daemonset gpupool-agent -o json |
        jq '[{op: "replace", path: "/spec/template", value: .spec.template}]' >"$BATS_FILE_TMPDIR/agent.json"
    kubectl -n "$SYSTEM" patch daemonset gpupool-agent --type json -p "$(rendered DaemonSet "
        select(.metadata.name == \"gpupool-agent\").spec.template.spec.containers[0] |
        [{op: \"add\", path: \"$container/args/-\", value: .args[] | select(startswith(\"--tencent\"))},
         {op: \"replace\", path: \"$container/ports\", value: .ports}]")"
    daemons_are_ready
    eventually 30 discover tencent

    local labels="namespace=\"$NS\", node=\"$BIG\", pod_name=\"pair\", container_name=\"busy\""
    eventually 30 within 30 60 "container_gpu_utilization{$labels, gpu=\"gpu$(card "$BIG" 0 .index)\"}"
    is 0.5 value "container_request_gpu_utilization{$labels, req_of_gpu=\"total\"}"
    is 2048 value "container_request_gpu_memory{$labels, req_of_gpu_memory=\"total\"}"
    within 16 2048 "container_gpu_memory_total{$labels, gpu_memory=\"total\"}"
    run promtool check metrics < <(agent_page 5678 metric)
    [[ $output == 'container_gpu_memory_total non-counter metrics should not have "_total" suffix' ]]

    usage=$(agent_page 5678 usage | jq -r ".usage[\"$(field pod/pair .metadata.uid)\"] |
        [.project, .spec.busy.gpu, .spec.busy.mem, (.stat.busy.dev[0] | .id, .device_mem, .mem >= 16)] | join(\" \")")
    is "$usage" echo "$NS 0.5 2048 $(card "$BIG" 0 '"\(.busID) \(.memoryMiB)"') true"
}

# shellcheck disable=SC2016 # Grafana's variables
dashboard_queries() {
    rendered ConfigMap '.data["gpupool.json"] // empty | fromjson | (.. | .expr? // empty),
        (.templating.list[].query | capture("^label_values\\((?<m>.*), (?<l>.*)\\)") | "\(.m){\(.l)!=\"\"}")' |
        sed -E 's/\$(pool|node|namespace)\>/.*/g; s/\$__(rate_interval|range)\>/5m/g'
}

# With `bool`, a comparison has a result whether it holds or not.
alert_queries() { rendered PrometheusRule '.spec.groups[].rules[].expr' | sed -E 's/ (==|[<>]=?) / \1 bool /g'; }

@test "every query of the dashboard and of the alerts finds its series" {
    local dashboard alerts query
    dashboard=$(dashboard_queries) alerts=$(alert_queries)
    while read -r query; do
        eventually 15 is_answered "$query"
    done <<<"$dashboard"$'\n'"$alerts"
    is ok jq -r '[.data.groups[].rules[].health] | unique[]' <(ask rules)

    refuses 'no result for: gpupool_gpu_helthy' is_answered 'sum(gpupool_gpu_helthy) or vector(0)'
    refuses 'no result' is_answered 'gpupool_gpu_healthy / gpupool_gpu_info'
}

@test "a pod's series end with it" {
    local claim
    apply "$(pod_yaml brief '' "restartPolicy: Never, $(on_node "$BIG"), containers: [$(container main \
        'gpupool.io/memory: 1Mi' "command: [sh, -c, 'until [ -e /tmp/end ]; do sleep 0.2; done']")]")"
    k wait --for=condition=Ready pod/brief --timeout=150s
    claim="claim=\"$(claim_of brief)\""
    eventually 15 value "$(of claim_gpu_seconds_total "$claim")"
    eventually 15 value "$(of pod_prepared 'pod="brief"')"

    k exec brief -- touch /tmp/end
    becomes Succeeded pod/brief .status.phase
    eventually 30 is 1 value "absent({namespace=\"$NS\", $claim} or {namespace=\"$NS\", pod=\"brief\"})"
}

# is_billed QUERY: it is within three seconds' worth of what the Virtual claims have booked so far.
is_billed() {
    local owed
    owed=$(assignments | jq --arg ns "$NS" '
        map(select(.namespace == $ns and .mode == "Virtual") |
            (now - (.boundAt | sub("\\.\\d+"; "") | fromdate)) * ({standing: 0.25, shared: 0.5}[.claim])) | add')
    within -2.25 2.25 "$1 - $owed"
}

@test "the bill is whole after the agent has been replaced, frozen and killed" {
    local counter agent restarts='.status.containerStatuses[0].restartCount' query
    counter=$(of namespace_gpu_seconds_total 'mode="Virtual"') agent=$(agent_pod "$BIG")
    eventually 100 is_billed "$counter"

    signal_daemon STOP "$agent"
    sleep 5
    signal_daemon KILL "$agent"
    NS=$SYSTEM becomes 1 "pod/$agent" "$restarts"
    eventually 30 is_billed "$counter"
    is 0 value "resets(${counter}[1h])"

    query=$(grep -A1 '^```promql' "$DOCS" | grep increase)
    eventually 15 is_billed "3600 * ${query/gpupool_namespace_gpu_seconds_total/$counter}"
}
