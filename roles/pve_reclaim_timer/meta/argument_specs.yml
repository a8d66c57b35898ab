---
argument_specs:
  main:
    short_description: Run the playbook reclaim from a systemd timer
    description:
      - Installs a script, a service and a timer on the controller. It is silent unless a run fails, or works again.
    author: The userquota.core maintainers (@userquota)
    version_added: 2.0.0
    options:
      pve_reclaim_timer_state:
        description: V(absent) removes the timer, the script and the credentials. The last log stays.
        type: str
        choices: [present, absent]
        default: present
      pve_reclaim_timer_name:
        description: Names the units and the directory. Give each cluster its own.
        type: str
        default: userquota-reclaim
      pve_reclaim_timer_schedule:
        description: When to run, as systemd's C(OnCalendar).
        type: str
        default: "*:0/10"
      pve_reclaim_timer_notify:
        description: A shell command that gets the lines on its standard input, when there are any. They go to the journal too.
        type: str
      pve_reclaim_timer_dir:
        description: Where the script, its credentials and its memory are kept.
        type: path
      pve_reclaim_timer_environment:
        description: The environment of the scheduled run.
        type: dict
      pve_reclaim_timer_vars:
        description: Its variables. Paths must be absolute.
        type: dict
      pve_reclaim_timer_arguments:
        description: More arguments for C(ansible-playbook), such as an inventory or a file of variables.
        type: list
        elements: str
        default: []
      pve_reclaim_timer_unit_dir:
        description: Where the units go.
        type: path
        default: /etc/systemd/system
      pve_reclaim_timer_start:
        description: Whether to enable and start the timer. Turn it off where systemd is not running, as in an image.
        type: bool
        default: true
