---
namespace: userquota
name: core
version: 2.1.0
readme: README.md
authors:
  - The userquota.core maintainers
description: Per-user resource quotas for Proxmox VE clusters and rootless Podman hosts
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - proxmox
  - podman
  - quota
  - zfs
# community.proxmox and containers.podman are needed only by the tasks that wrap them.
# Listing them here would break an offline install.
dependencies: {}
build_ignore:
  - .ansible
  - .ansible-lint
  - .cache
  - .ci
  - .collections
  - .gitignore
  - .hypothesis
  - .venv
  - "*.tar.gz"
  - changelogs/.plugin-cache.yaml
  - Makefile
  - ansible.cfg
  - build
  - extensions
  - pyproject.toml
  - requirements
  - tests
