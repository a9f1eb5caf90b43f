# shellcheck shell=bash disable=SC2154 # gpu-check sets its variables
# Part 6 of gpu-check: the remote client, through servers on this machine.

# same_remotely SERVERS COMMAND...: it succeeds, and prints what it does with no server.
same_remotely() {
    sliced --memory 4Gi -- "${@:2}" >"$scratch/local" || { tail "$scratch/local" && return 1; }
    sliced --memory 4Gi --servers "$1" -- "${@:2}" >"$scratch/remote"
    diff "$scratch/local" "$scratch/remote" && tail -n 1 "$scratch/remote"
}

# A server needs the math libraries, which here are those that PyTorch has brought.
train_remotely() {
    local paths
    paths=$(bare python3 "$bin/pytorch.py" paths | tail -n 1)
    LD_LIBRARY_PATH=$paths${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} same_remotely 1 \
        python3 -W ignore "$bin/pytorch.py" train
}

check_remote() {
    say $'\n6. Through the wire'
    check "the driver API gives the same results and errors" same_remotely 1 "$bin/gpu-tour"
    check "and on the second of two servers" same_remotely 2 "$bin/gpu-tour"
    check "one task copies and waits between two servers" sliced --servers 2 -- "$bin/gpu-spread"
    check "a program of nvcc 13 is right" sliced --remote --memory 2Gi -- "$bin/gpu-vector-add"
    check "a program of nvcc 12 is right" sliced --remote --memory 2Gi -- "$bin/gpu-matmul"
    pytorch_runs "training through the wire" || return
    check "PyTorch trains to the same bits as locally" train_remotely
}
