"""What gpu-check asks of PyTorch, which brings NVIDIA's runtime, cuBLAS and NCCL with it."""

import sys
import tempfile
import time

import torch


def memory():
    total = torch.cuda.mem_get_info()[1]
    held = torch.empty(total // 2, dtype=torch.uint8, device="cuda")
    try:
        torch.empty(total // 2, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        print("totalMiB", total >> 20, "heldMiB", held.numel() >> 20)
        return
    sys.exit("the whole slice was allocated beside a context")


def libraries():
    ones = torch.ones(256, 256, device="cuda")
    assert (ones @ ones)[0, 0].item() == 256

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ones.add_(1)
    graph.replay()
    assert ones[0, 0].item() == 2

    with tempfile.TemporaryDirectory() as directory:
        torch.distributed.init_process_group(
            "nccl", init_method=f"file://{directory}/ranks", rank=0, world_size=1
        )
        torch.distributed.all_reduce(ones)
        assert ones[0, 0].item() == 2
        torch.distributed.destroy_process_group()


def multiply_for(seconds, matrix):
    count, start = 0, time.monotonic()
    while time.monotonic() - start < seconds:
        for _ in range(20):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()
        count += 20
    return count / (time.monotonic() - start)


def rate():
    matrix = torch.ones(4096, 4096, device="cuda")
    multiply_for(1, matrix)
    print("kernelsPerSecond", multiply_for(5, matrix))


{"memory": memory, "libraries": libraries, "rate": rate}[sys.argv[1]]()
