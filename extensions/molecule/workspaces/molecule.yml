---
# The provision_workspaces playbook on this machine, with a state file of its own. It needs neither root nor Podman.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/.collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
scenario:
  test_sequence:
    - cleanup
    - converge
    - idempotence
    - verify
    - cleanup
