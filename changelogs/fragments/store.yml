---
breaking_changes:
  - >-
    Everything in pool comments is now written in format 3. Earlier releases cannot read it, and stop with an error
    rather than undercount. Update all gateways and pipelines together, then provision each policy again. All that
    earlier releases stored is still read.
minor_changes:
  - Each pool comment starts with a short sentence for people, such as ``Quota of alice@ldap. Do not edit.``
bugfixes:
  - >-
    Damage to the part of a record that holds its policy's name, tier and ``grace-days`` now makes it a damaged record,
    which its policy repairs. Before, ``expire`` ignored the grace, and another policy's ``exclusive`` run offboarded it.
  - >-
    When someone replaces the comment of an account's pool, or of the pool ``uq``, admission and the finding
    ``damaged_record`` say so, and provisioning repairs it. Before, the quota, the admins or the budgets just vanished.
  - pve_expiry - waits for creates, clones, restores and starts that are under way, whose guests used to keep running.
