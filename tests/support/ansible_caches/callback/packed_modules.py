"""Keeps the modules that one run has packed for the next, and the bytecode of the collections' plugins."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase
from ansible.utils.collection_loader import _collection_finder


def copy_all(source, target):
    target.mkdir(exist_ok=True)
    # Not those of a playbook's own `library`, where one name can stand for different code.
    for file in (*source.glob("ansible_collections.*"), *source.glob("ansible.modules.*")):
        if not file.name.endswith(("-part", ".lock")) and not (target / file.name).exists():
            # Parallel runs must never read half a file.
            shutil.copy(file, target / f"{os.getpid()}-part").replace(target / file.name)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "packed_modules"

    def __init__(self):
        super().__init__()
        # Ansible knows a packed module by its name alone, and other paths may hold another release of it.
        sources = repr((sys.executable, constants.COLLECTIONS_PATHS, constants.DEFAULT_MODULE_PATH))
        self.kept = Path(os.environ["USERQUOTA_TEST_CACHE"], hashlib.sha256(sources.encode()).hexdigest())
        self.this_run = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
        copy_all(self.kept, self.this_run)
        if cached_compile := getattr(sys.modules.get("sitecustomize"), "cached_compile", None):
            _collection_finder.compile = cached_compile

    def v2_playbook_on_stats(self, _stats):
        copy_all(self.this_run, self.kept)
