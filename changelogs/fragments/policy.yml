---
minor_changes:
  - A policy takes ``projects``, which own guests, and ``member-groups`` on projects and on shared budgets.
  - A policy takes ``rosters``, which are CSV files as a spreadsheet saves them. Ids that differ only in case get a warning.
  - A record takes ``boosts``, which add to its totals between two dates and end with no provisioning run.
  - >-
    The playbook ``userquota.core.expire`` shuts down the guests of accounts that are past ``expires`` plus ``grace-days``,
    and leaves them the right to look.
  - Sizes take binary units, as in ``32G`` or ``1.5 TB``, in policies, ``resources``, workspace quotas and host settings.
  - The example ``teaching-lab`` covers a whole term, and ``gpu-group`` uses a project.
bugfixes:
  - A policy with far too many grants for ``user.cfg`` is refused in seconds.
