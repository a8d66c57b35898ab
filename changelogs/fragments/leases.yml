---
minor_changes:
  - >-
    The key ``lease`` limits how long a guest runs. The playbook ``reclaim`` and the module ``pve_reclaim`` warn about
    each guest first, and then shut it down. They also do what ``expire`` does, but stop a locked account's guests only
    once, and send notices by mail.
