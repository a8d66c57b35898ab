---
bugfixes:
  - >-
    pve_expiry, pve_reclaim, pve_purge - a user whose name holds ``!`` is no longer taken for another user's API token.
    Expiry did not wait for a guest that such a user was creating, which then ran on, and a purge misjudged who may
    clone a template.
