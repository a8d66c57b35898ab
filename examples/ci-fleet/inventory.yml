---
# Without private datasets no task runs on a node, so the API is enough.
all:
  hosts:
    localhost:
      ansible_connection: local
