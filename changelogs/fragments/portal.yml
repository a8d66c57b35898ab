---
minor_changes:
  - gateway - it now needs Jinja as well as aiohttp. The role ``pve_gateway`` installs ``python3-jinja2``. Where you run the
    gateway without the role, install that package before you upgrade.
  - gateway - the user's page shows a group's budget, a node, held room or a private storage wherever that leaves less room
    than the account's own limits. ``/userquota/api/me`` lists them under ``tighter_limits``.
  - gateway - the **My quota** button says when an account is full, over quota or about to expire. It can be reached while
    a dialog is open, and stays in the interface for phones.
  - gateway - the user's page gives a boost's units, the normal limits and what will be over afterwards, and the day on which
    an expired account is locked.
bugfixes:
  - gateway - the user's page no longer advises deleting a guest where a gentler step frees room, nor a step that frees none.
    It gives three at most, the least destructive first.
  - gateway - the user's page rounds room down, so that a disk of the size that it shows is admitted.
