---
argument_specs:
  main:
    short_description: Run a playbook of this collection from a systemd timer
    description:
      - What the roles C(quota_audit_timer) and C(pve_reclaim_timer) share. Use one of those.
    author: The userquota.core maintainers (@userquota)
    version_added: 2.0.0
    options:
      playbook_timer_playbook:
        description: The playbook to run.
        type: str
        required: true
      playbook_timer_title:
        description: What the units and the messages call it.
        type: str
        required: true
      playbook_timer_state:
        description: V(absent) removes the timer, the script and the credentials. Reports and the last log stay.
        type: str
        choices: [present, absent]
        default: present
      playbook_timer_name:
        description: Names the units and the directory. Give each cluster its own.
        type: str
        required: true
      playbook_timer_schedule:
        description: When to run, as systemd's C(OnCalendar).
        type: str
        default: "*:0/15"
      playbook_timer_notify:
        description: A shell command that gets the lines on its standard input, when there are any. They go to the journal too.
        type: str
      playbook_timer_dir:
        description: Where the script, its credentials and its memory are kept.
        type: path
      playbook_timer_environment:
        description: The environment of the scheduled run.
        type: dict
      playbook_timer_vars:
        description: Its variables. Paths must be absolute.
        type: dict
      playbook_timer_arguments:
        description: More arguments for C(ansible-playbook), such as an inventory or a file of variables.
        type: list
        elements: str
        default: []
      playbook_timer_unit_dir:
        description: Where the units go.
        type: path
        default: /etc/systemd/system
      playbook_timer_start:
        description: Whether to enable and start the timer. Turn it off where systemd is not running, as in an image.
        type: bool
        default: true
