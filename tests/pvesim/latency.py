"""The delays measured on Proxmox VE 9.2, for benchmarks."""

import threading
import time
from contextlib import contextmanager

CONNECT = 0.0056
READ = 0.0008
PARALLEL_READS = 8
QEMU_IMG = 0.045  # for each image in a listing
PROXY_PATIENCE = 30
WRITE = 0.012
# A write took 400 ms with 2,000 users, whose user.cfg had 328,857 bytes.
WRITE_PER_BYTE = (0.4 - WRITE) / 328_857
LOCK_PATIENCE = 10
REFUSED_LOGIN = 3


class Latency:
    def __init__(self):
        self._readers = threading.Semaphore(PARALLEL_READS)
        self._lock = threading.Lock()

    def read(self):
        with self._readers:
            time.sleep(READ)

    def inspect(self, images):
        """Return whether the listing was ready before pveproxy gave up on it."""
        with self._readers:
            time.sleep(min(images * QEMU_IMG, PROXY_PATIENCE))
        return images * QEMU_IMG <= PROXY_PATIENCE

    @contextmanager
    def write(self, file_size):
        """Yield whether the cluster-wide lock came in time."""
        if not self._lock.acquire(timeout=LOCK_PATIENCE):
            yield False
            return
        try:
            time.sleep(WRITE + WRITE_PER_BYTE * file_size)
            yield True
        finally:
            self._lock.release()
