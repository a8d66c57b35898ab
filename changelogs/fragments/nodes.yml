---
minor_changes:
  - zfs_user_dataset, ceph_user_pool - ``state=unmarked`` takes the collection's mark off, and keeps the quota and the data.
  - pve_user_quota - the option ``offboarding`` refuses a policy that names an account which a later task will remove.
bugfixes:
  - uninstall - the marks on Ceph pools are removed on the first node that can, where only the first node was tried.
    A dataset that cannot be removed no longer leaves the others marked, and one that stays for its files or snapshots
    loses its mark too.
  - portal - an account that just fits its normal limit is no longer told that it will be over by 0 when its boost ends.
  - gateway - a stop waits until a new token or grant has been counted again, even if its client has hung up.
  - quota_admit - a gated task no longer deletes a guest whose disk another of the account's guests uses, as the gateway
    never did. Detach the disk first, or delete that other guest earlier in the same list.
  - quota_admit - a gated update of a VM that trades cores for sockets, and has a setting such as ``boot`` that can fail
    it halfway, is charged the worst mix of the two, as a ``request`` is.
