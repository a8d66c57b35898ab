minor_changes:
  - Node capacity is read from a node's listings, and no longer costs a request for each running guest. A VM counts with its
    ``vcpus`` if they are set. A pending change no longer counts until it is applied, so the gateway denies a reboot
    whose pending change does not fit. Reports show a node's load the same way.
  - A group's budget no longer costs a request for each member, and reads only the configs and storages that the request's
    limits need.
