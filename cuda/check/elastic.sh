# Part 5 of gpu-check, which sources this file: memory that moves, and suspension.
# shellcheck shell=bash disable=SC2154 # gpu-check's own variables

# All but the first case run in this much of the card, so that they need little host RAM.
readonly stage_mib=8192

lent() { sliced --host-memory 16Gi "${lender_flags[@]}" "$@"; }

# start NAME FLAGS... -- COMMAND...: in the background, with its output in $scratch/NAME. Returns
# once the command prints a line, or ends. $scratch/NAME.pids has its own and its gpupool-run's.
start() {
    local name=$1 flags=()
    while shift && [[ $1 != -- ]]; do flags+=("$1"); done
    : >"$scratch/$name"
    # shellcheck disable=SC2016 # for the inner shell
    lent "${flags[@]}" -- sh -c 'echo $$ $PPID >"$0"; exec "$@"' "$scratch/$name.pids" "${@:2}" \
        >"$scratch/$name" &
    while [[ ! -s $scratch/$name ]] && kill -0 $! 2>/dev/null; do sleep 0.05; done
}

# signal NAME SIGNAL FIELD: 1 is the command, and 2 its gpupool-run.
signal() { kill "-$2" "$(cut -d ' ' -f "$3" "$scratch/$1.pids")" 2>/dev/null; }

# Books all but that much of the card. What it leaves unused is for contexts above their estimate.
start_ballast() {
    local booked=$((card_mib - $1))
    start ballast --memory ${booked}Mi -- "$bin/gpu-probe" --allocate $((booked - 2048)) --hold 60
}

# filler NAME FLAGS... [-- OPTIONS...]: gpu-elastic, until $scratch/stop exists.
filler() {
    local flags=()
    while (($# > 0)) && [[ $1 != -- ]]; do flags+=("$1") && shift; done
    start "${flags[@]}" -- "$bin/gpu-elastic" "${density[@]}" --until "$scratch/stop" "${@:2}"
}

# finish NAME...: ends the case, and succeeds if those fillers found their memory right.
finish() {
    local name status=0
    touch "$scratch/stop"
    signal ballast TERM 1
    wait
    rm -f "$scratch/stop" "$scratch"/*.pids
    for name; do
        sed "s/^/$name: /" "$scratch/$name"
        grep -q '^ok: ' "$scratch/$name" || status=1
    done
    return $status
}

start_three() {
    local slice=(--memory-request $((stage_mib / 5))Mi --memory $((stage_mib * 2 / 5))Mi)
    start_ballast $stage_mib
    filler first "${slice[@]}" -- --threads 3
    filler second "${slice[@]}" -- --threads 2 --vmm
    filler third "${slice[@]}"
}

# It does not spill, so it runs only if all of it is on the card.
newcomer() { lent --memory $((stage_mib * 3 / 10))Mi -- "$bin/gpu-elastic" "${density[@]}" --rounds 5; }

three_and_a_newcomer() {
    start_three
    newcomer
    local status=$?
    finish first second third && return $status
}

# The first run does the agent's work. A newcomer's arrival sets the moves off.
kills_during_moves() {
    start arbiter -- sh -c 'echo ready; exec sleep 60'
    start_three
    { sleep 0.1 && signal arbiter KILL 2 && signal third KILL 1; } &
    newcomer
    local status=$?
    finish first second && return $status
}

# suspend_and_resume FLAGS...
suspend_and_resume() {
    start_ballast $stage_mib
    filler job --memory $((stage_mib * 3 / 4))Mi --suspendable "$@" -- --threads 2
    lent --priority 1 --memory ${stage_mib}Mi -- "$bin/gpu-elastic" "${density[@]}" --rounds 5
    local status=$?
    finish job && return $status
}

check_move_rate() {
    local mib=1024 least=80 percent
    ! $short || mib=64 least=10
    start_ballast $((mib + context_mib))
    PATH=$bin:$PATH lent --memory-request $((mib + context_mib))Mi --memory $((2 * mib + context_mib))Mi -- \
        "$bin/gpu-move" $mib >"$scratch/output"
    finish
    percent=$(calculate "100 * $(value moveMiBPerSecond "$scratch/output") / \
        $(value plainMiBPerSecond "$scratch/output")")
    verdict "a move runs at $percent% of a plain copy into new host memory" within "$percent" $least 1000
    quote "$scratch/output"
}

check_elastic() {
    say $'\n5. More memory than the card has, and suspension'
    if ((card_mib < stage_mib * 3 / 2)); then
        unanswered "these need a GPU of 12 GiB"
        return
    fi
    # A simulated card takes RAM only where it is written, and would take all of it for full data.
    local lender_flags=() density=(--window-kib 16384)
    [[ $subject != *SIMULATED* ]] || lender_flags=(--keep-free 0) density=()

    check "a claim allocates 3 GiB more than the card has, and uses both ends" \
        lent --memory-request $((card_mib - 1024))Mi --memory $((card_mib + 4096))Mi -- \
        "$bin/gpu-elastic" --mib $((card_mib + 3072)) --rounds 2
    check "three claims of 20% fill their limits of 40%, and make way for a newcomer of 30%" \
        three_and_a_newcomer
    check "the others' memory survives the killing of a program and of the arbiter" kills_during_moves
    check "a job is suspended for a run that needs its memory, and resumes" suspend_and_resume
    check "so is an elastic job" suspend_and_resume --memory-request $((stage_mib / 4))Mi
    check_move_rate
    check "all memory is free again" lent --memory $((card_mib - 2048))Mi -- "$bin/gpu-probe" --check
}
