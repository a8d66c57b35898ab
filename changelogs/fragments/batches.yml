minor_changes:
  - gateway - calls that arrive together are admitted in one batch, with one write to ``user.cfg`` and one reading of usage.
    A start that no limit concerns takes no hold.
  - gateway - a priced write gets its verdict within 20 s. Past what it can serve, the gateway refuses at once and says when
    to try again.
  - quota_admit - an admission reads usage once instead of twice.
breaking_changes:
  - quota_admit - a release no longer removes a hold whose node cannot be reached, as that node may only be cut off and still
    at work. To free the room of a node that is switched off, add ``outcome=node_off`` to the release.
bugfixes:
  - gateway - a task on a node that was cut off counted as ended, and its room could be given out twice.
  - gateway - a write whose client has hung up is no longer sent on.
  - gateway - a bulk call that one of several accounts denies is logged once, and with no hold.
