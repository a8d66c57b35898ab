"""Python imports this at start-up. It keeps the bytecode of sources in zips, which Python otherwise never does."""

import _imp
import contextlib
import gc
import marshal
import os
import sys
import zipimport

FOLDER = os.environ.get("USERQUOTA_TEST_CACHE")


def cached_compile(source, filename, mode, **options):
    """Keyed by the source itself, as the zip is unpacked to a new path in every task."""
    digest = _imp.source_hash(sys.hexversion, source if isinstance(source, bytes) else source.encode())
    path = f"{FOLDER}/{digest.hex()}.code"
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - importing pathlib would slow every start
            code = marshal.loads(file.read())
    except OSError:
        code = compile(source, filename, mode, **options)
        with contextlib.suppress(OSError):  # another account, or the guest, may only be able to read
            with open(f"{path}.{os.getpid()}", "wb") as file:  # noqa: PTH123
                file.write(marshal.dumps(code))
            os.replace(file.name, path)  # noqa: PTH105
    _imp._fix_co_filename(code, filename)
    return code


if FOLDER:
    zipimport.compile = cached_compile
    gc.set_threshold(50_000)
