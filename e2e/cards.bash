# Gives cards faults, which takes the simulated driver. Load it after helpers.

# inject NODE INDEX FAULT: one of those in docs/simulator.md, such as xid=79 or lost=1.
inject() {
    local pod
    pod=$(kubectl -n "$SYSTEM" get pods -l app.kubernetes.io/component=simulator \
        --field-selector "spec.nodeName=$1" -o jsonpath='{.items[*].metadata.name}')
    [[ -n $pod ]] || fail "node $1 has no simulated driver, so its cards cannot be given a fault" || return
    echo "$1 $2 ${3%%=*}" >>"$BATS_TEST_TMPDIR/injected"
    kubectl -n "$SYSTEM" exec "$pod" -- /usr/bin/gpupool-sim --card "$2" --inject "$3"
}

# health NODE INDEX: prints healthy, sick or lost. A card that is not listed is absent.
health() {
    field "gpunode/$1" "[.status.gpus[] | select(.index == $2)][0] |
        if . == null then \"absent\" elif .lost then \"lost\" elif .healthy then \"healthy\" else \"sick\" end"
}

# turns NODE INDEX HEALTH
turns() { eventually 60 is "$3" health "$1" "$2"; }

# For teardown: undoes what the test injected, and waits until those cards are as good as new.
mend_cards() {
    local injected node index fault status=0
    [[ -f $BATS_TEST_TMPDIR/injected ]] || return 0
    injected=$(sort -u "$BATS_TEST_TMPDIR/injected")
    while read -r node index fault; do
        [[ $fault == xid || $fault == ecc ]] || inject "$node" "$index" "$fault=0"
    done <<<"$injected"
    while read -r node index _; do
        turns "$node" "$index" healthy || status=1
        eventually 30 is null card "$node" "$index" .outsiderMiB || status=1
    done <<<"$injected"
    return "$status"
}
