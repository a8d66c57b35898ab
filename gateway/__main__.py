# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""python -m ansible_collections.userquota.core.gateway"""

from __future__ import annotations

import asyncio
import logging
import sys

from ..plugins.module_utils._core.errors import QuotaError
from .server import serve
from .settings import read_settings


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.INFO)
    try:
        asyncio.run(serve(read_settings()))
    except QuotaError as error:
        sys.exit(f"The gateway cannot start: {error}")


if __name__ == "__main__":
    main()
