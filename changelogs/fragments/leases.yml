---
minor_changes:
  - >-
    The key ``lease`` limits how long a guest runs. The playbook ``reclaim`` and the module ``pve_reclaim`` warn about
    each guest first, and then shut it down. They also do what ``expire`` does, but stop a locked account's guests only
    once, and send notices by mail.
  - The playbook ``schedule_reclaim`` runs ``reclaim`` every 10 minutes.
  - >-
    The user's page and the staff's show how long each guest has run and when its lease ends, with Renew
    (``POST /userquota/api/guests/VMID/renew``). Run the playbook ``gateway`` again, so that the gateway's token may
    store renewals. A start that is denied for a device in use says when that lease ends.
  - A roster's ``email-column`` sets the mail address of each user who has none.
