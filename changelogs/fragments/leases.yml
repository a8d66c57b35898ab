---
minor_changes:
  - >-
    The key ``lease`` limits how long a guest runs. The playbook ``reclaim`` and the module ``pve_reclaim`` warn about
    each guest first, and then shut it down. They also do what ``expire`` does, but stop a locked account's guests only
    once, and send notices by mail.
  - The playbook ``schedule_reclaim`` runs ``reclaim`` every 10 minutes.
  - A roster's ``email-column`` sets the mail address of each user who has none.
