---
bugfixes:
  - pve_expiry, pve_reclaim, pve_purge - an extension that was provisioned while the account was being locked or offboarded
    could be overwritten, or left without its grants. Such runs now take turns by the pool ``uq/lock``, and the guests of an
    account that is extended before the shutdowns begin go on.
