# For suites whose leading controller runs on this host, behind the proxy in proxy/. It has the
# installed one's flags and rights. The replicas in the cluster stand by, and serve the webhook.
# shellcheck disable=SC2119,SC2120 # the suites pass arguments

load contention

PROXY=$BATS_FILE_TMPDIR/proxy

setup_file() {
    add_priority_classes
    start_proxy
}

teardown_file() {
    stop_proxy
    must remove_priority_classes
    steps_passed
}

setup() {
    open_pool
    record_ledgers
    forget_requests
    : >"$PROXY/controller.log"
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED-} ]] || { grep -v '^200 \(lease\|list\|watch\)' "$PROXY/requests.log" | tail -n 40; tail "$PROXY/controller.log"; }
    must mend
    must order thaw
    must issue_token
    must restart_controller # which forgets its back-offs
    close_pool
}

# issue_token [KUBECTL FLAGS]
issue_token() {
    kubectl -n "$SYSTEM" create token gpupool-controller --duration 2h "$@" >"$PROXY/token.new"
    mv "$PROXY/token.new" "$PROXY/token"
}

start_proxy() {
    local flags leader
    mkdir "$PROXY"
    issue_token
    api_authority >"$PROXY/ca.crt"
    openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=proxy \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$PROXY/proxy.key" -out "$PROXY/proxy.crt"
    mapfile -t flags < <(NS=$SYSTEM field deployment/gpupool-controller '.spec.template.spec.containers[0].args[]')
    leader=$(leader_pod)
    python3 -B "$BATS_TEST_DIRNAME/proxy/proxy.py" "$PROXY" "$(api_server)" \
        "$BATS_TEST_DIRNAME/../${BUILD:-build}/bin/gpupool-controller" "${flags[@]}" >"$PROXY/proxy.log" 2>&1 3>&- &
    echo $! >"$PROXY/pid"
    # It exits on losing the Lease, and must be out of the webhook's Service by then.
    [[ -z $leader ]] || kubectl -n "$SYSTEM" delete pod "$leader" --ignore-not-found
    eventually 30 grep -q 'leading as' "$PROXY/controller.log" || fail "$(tail "$PROXY"/*.log)"
}

stop_proxy() {
    must kill "$(<"$PROXY/pid")"
    must eventually 10 test ! -e "/proc/$(<"$PROXY/pid")/fd/0"
    # In case it was too young to hand the Lease back.
    [[ $(leader_pod) != "$HOSTNAME" ]] ||
        kubectl -n "$SYSTEM" patch lease gpupool-controller --type merge -p '{"spec": {"holderIdentity": ""}}'
    must daemons_are_ready
    must eventually 30 says gpupool-controller- leader_pod
    must is '' cat "$PROXY/proxy.log"
}

order() { curl -fsS --noproxy '*' --cacert "$PROXY/proxy.crt" --data "${2-null}" "$(<"$PROXY/address")/order/$1"; }

# fault ACTION PATTERN [FIELDS]: proxy/rules.py has the actions, and what the pattern is matched with.
fault() { order fault "$(jq -n --arg action "$1" --arg pattern "$2" "{\$action, \$pattern, ${3-}}")"; }

# mend [ACTION]: ends those faults, or all.
mend() { order mend "\"${1-}\""; }

# restart_controller [FLAG...]
restart_controller() { order restart "$(jq -n '$ARGS.positional' --args -- "$@")"; }

# requests PATTERN: counts lines such as "409 write gpunodes gpu-1" and "cut watch pods".
requests() { grep -cE "^($1)" "$PROXY/requests.log" || true; }
forget_requests() { : >"$PROXY/requests.log"; }
has_seen() { (($(requests "$1") >= ${2-1})) || fail "the proxy has seen $(requests "$1") of: $1"; }

# sees PATTERN [COUNT]
sees() { eventually 60 has_seen "$@"; }

# The proxy also counts the writes that fail, or that change nothing.
is_at_rest() {
    local before
    before=$(requests '[0-9]+ write')
    breaches "$@" && is "$before" requests '[0-9]+ write'
}
comes_to_rest() { eventually 60 is_at_rest "$@"; }

# The namespace's part of the ledgers, as CLAIM:STATE:MIB, with an inline claim under its pod's name.
books() {
    assignments | jq -r --arg ns "$NS" 'map(select(.namespace == $ns) |
        "\(if .container then .handles[0].pod else .claim end):\(.state // "Bound"):\(
            [.gpus[] | .heldMiB // .memoryLimitMiB] | add)") | sort | join(" ")'
}
booked() { eventually 60 is "$*" books; }
