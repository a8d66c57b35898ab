"""Send recorded requests through bare proxmoxer, and do nothing with the replies. Usage: replay.py FILE"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proxmoxer import ProxmoxAPI

if __name__ == "__main__":
    connection, requests, connections = json.loads(Path(sys.argv[1]).read_text())
    api = ProxmoxAPI(
        connection["api_host"],
        port=connection["api_port"],
        user=connection["api_user"],
        token_name=connection["api_token_id"],
        token_value=connection["api_token_secret"],
        verify_ssl=connection["ca_path"],
        timeout=60,
    )

    def send(request):
        method, path, params = request
        getattr(api(path.lstrip("/")), method.lower())(**params)

    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(send, requests))
