"""The reverse proxies that the gateway is compared with."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.pvesim.certificate import tls_context
from tests.support.gateway import eventually

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
NGINX_CONF = """
daemon off; master_process off; pid {folder}/nginx.pid; events {{ worker_connections 1000; }}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream pve {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_timeout 3s; }}
  server {{
    listen 127.0.0.1:{port} ssl; keepalive_requests 100000;
    ssl_certificate {folder}/certificate.pem; ssl_certificate_key {folder}/key.pem;
    location / {{ proxy_pass https://pve; proxy_http_version 1.1; proxy_set_header Connection ""; }}
  }}
}}
"""


class Listener(NamedTuple):
    port: int
    ca_path: str

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"


def nginx(upstream):
    def command(port, folder):
        (folder / "nginx.conf").write_text(NGINX_CONF.format(folder=folder, port=port, upstream=upstream.port))
        return [NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]

    return _listening(command)


def pass_through(upstream):
    program = [sys.executable, "-m", "tests.benchmarks.pass_through"]
    return _listening(lambda port, folder: [*program, str(port), str(upstream.port), upstream.ca_path, folder])


@contextlib.contextmanager
def _listening(command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def answers():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        _, ca_path = tls_context(Path(folder))
        with subprocess.Popen(command(port, Path(folder))) as process:
            try:
                eventually(answers)
                yield Listener(port, str(ca_path))
            finally:
                process.kill()
