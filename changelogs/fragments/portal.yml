---
minor_changes:
  - gateway - it now needs Jinja as well as aiohttp. The role ``pve_gateway`` installs ``python3-jinja2``. Where you run the
    gateway without the role, install that package before you upgrade.
