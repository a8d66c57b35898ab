"""python -m tests.pvesim"""

import argparse
import json
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

from . import ApiError, Cluster, Server
from .latency import MODELS
from .server import HOST

STOP = {signal.SIGINT, signal.SIGTERM}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.pvesim", description="A stand-in for the Proxmox VE API.")
    parser.add_argument("--port", type=int, required=True, help="0 picks a free one")
    parser.add_argument("--state", type=Path, metavar="FILE", help="the cluster to start from, as JSON")
    parser.add_argument("--token-secret", default="demo-secret", metavar="SECRET", help="of the token root@pam!demo")
    parser.add_argument("--task-seconds", type=float, default=0.0, metavar="N", help="how long each task runs")
    parser.add_argument("--request-log", metavar="FILE", help="append one line per request")
    parser.add_argument("--ca-file", metavar="FILE", help="write the server's certificate here")
    parser.add_argument("--latency", nargs="?", const="loaded", choices=MODELS, help="be as slow as Proxmox")
    options = parser.parse_args()

    # Blocked before any thread starts, so that the wait below is the one to get them.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP)
    with ExitStack() as stack:
        try:
            state = json.loads(options.state.read_bytes()) if options.state else None
            cluster = Cluster(state, token_secret=options.token_secret, task_seconds=options.task_seconds)
            server = stack.enter_context(Server(cluster, options.port, options.request_log, options.latency))
            if options.ca_file:
                shutil.copyfile(server.ca_path, options.ca_file)
        except (ApiError, OSError, TypeError, ValueError) as error:
            parser.exit(1, f"The simulator cannot start: {error}\n")
        print(f"https://{HOST}:{server.port}", flush=True)
        signal.sigwait(STOP)


if __name__ == "__main__":
    main()
