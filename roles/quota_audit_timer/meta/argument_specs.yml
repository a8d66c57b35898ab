---
argument_specs:
  main:
    short_description: Run the audit from a systemd timer, and report only what has changed
    description:
      - Installs a script, a service and a timer on the controller. The script runs the playbook C(userquota.core.report)
        as the present user, with the present Ansible, and is silent until a finding is new or has cleared.
    author: The userquota.core maintainers (@userquota)
    version_added: 1.1.0
    options:
      quota_audit_timer_state:
        description: V(absent) removes the timer, the script and the credentials. Reports and the last log stay.
        type: str
        choices: [present, absent]
        default: present
      quota_audit_timer_name:
        description: Names the units and the directory. Give each cluster its own.
        type: str
        default: userquota-audit
      quota_audit_timer_schedule:
        description: When to run, as systemd's C(OnCalendar).
        type: str
        default: "*:0/15"
      quota_audit_timer_notify:
        description: A shell command that gets the lines on its standard input, when there are any. They go to the journal too.
        type: str
      quota_audit_timer_dir:
        description: Where the script, its credentials and its memory are kept.
        type: path
      quota_audit_timer_environment:
        description: The environment of the scheduled run.
        type: dict
      quota_audit_timer_vars:
        description: Its variables. Paths must be absolute.
        type: dict
      quota_audit_timer_arguments:
        description: More arguments for C(ansible-playbook), such as an inventory or a file of variables.
        type: list
        elements: str
        default: []
      quota_audit_timer_unit_dir:
        description: Where the units go.
        type: path
        default: /etc/systemd/system
      quota_audit_timer_start:
        description: Whether to enable and start the timer. Turn it off where systemd is not running, as in an image.
        type: bool
        default: true
