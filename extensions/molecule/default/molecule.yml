---
# The provision playbook against the simulator, with a fake `zfs` on its one node.
prerun: false
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/.collections
    FAKE_ZFS_STATE: ${MOLECULE_EPHEMERAL_DIRECTORY}/zfs.json
    PATH: ${MOLECULE_PROJECT_DIRECTORY}/tests/fakes:${PATH}
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
scenario:
  test_sequence:
    - create
    - converge
    - idempotence
    - verify
    - destroy
