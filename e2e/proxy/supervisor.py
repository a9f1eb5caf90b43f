"""Runs the controller, and starts it again when it ends, as a kubelet with no back-off would."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Life:
    """One process of the controller. Its requests carry its number in their path."""

    process: subprocess.Popen[bytes]
    has_led: bool = False
    doomed: bool = False


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Supervisor:
    def __init__(self, command: list[str], directory: Path, server: str) -> None:
        self.command, self.directory, self.server = command, directory, server
        self.flags: list[str] = []
        self.lives: list[Life] = []
        self.lock = threading.RLock()
        self.stopping = False

    def life(self, number: int) -> Life:
        with self.lock:
            return self.lives[number]

    def start(self) -> None:
        with self.lock, open(self.directory / "controller.log", "ab") as log:
            health, webhook = free_ports(2)
            flags = [f"--kubeconfig={self.write_kubeconfig()}", *self.flags]
            flags += [f"--health-port={health}", f"--webhook-port={webhook}"]
            life = Life(subprocess.Popen(self.command + flags, stdout=log, stderr=log))
            self.lives.append(life)
        threading.Thread(target=self.outlive, args=(life,), daemon=True).start()

    def write_kubeconfig(self) -> Path:
        path = self.directory / "kubeconfig"
        cluster = {
            "server": f"{self.server}/{len(self.lives)}",
            "certificate-authority": str(self.directory / "proxy.crt"),
        }
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": {"tokenFile": str(self.directory / "token")}}],
        }
        path.write_text(json.dumps(config))
        return path

    def outlive(self, life: Life) -> None:
        status = life.process.wait()
        if status < 0 and -status not in (signal.SIGKILL, signal.SIGTERM):
            # The suite fails if the proxy has printed anything.
            print(f"the controller died: {signal.strsignal(-status)}", file=sys.stderr, flush=True)
        if status != -signal.SIGKILL:
            time.sleep(0.5)
        with self.lock:
            if life is self.lives[-1] and not self.stopping:
                self.start()

    def restart(self, flags: list[str]) -> None:
        with self.lock:
            self.flags = flags
            self.lives[-1].process.kill()
            self.start()

    def freeze(self) -> None:
        """Stops the controller where it is, and starts its successor."""
        with self.lock:
            self.lives[-1].process.send_signal(signal.SIGSTOP)
            self.start()

    def thaw(self) -> None:
        for life in self.lives:
            life.process.send_signal(signal.SIGCONT)

    def stop(self) -> None:
        with self.lock:
            self.stopping = True
        self.lives[-1].process.terminate()  # so that it hands the Lease back
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.lives[-1].process.wait(3)
        for life in self.lives:
            life.process.kill()
            life.process.wait()
