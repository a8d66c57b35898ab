# `make demo` and `make test` are all that a fresh clone needs. Neither needs root.

PYTHON ?= python3
JOBS ?= auto
# The `ansible` release that carries community.proxmox 2.x. It wants a newer Python, but the collection does not.
NEWEST_ANSIBLE := 15.0.0

BIN := .venv/bin
LINK := .collections/ansible_collections/userquota/core
PROXMOX_2 := .cache/community-proxmox-2/ansible_collections/community/proxmox

export PATH := $(CURDIR)/$(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.collections
export PYTHONPATH := $(CURDIR)/.collections
# Some container images set this, and every run of Ansible then compiles all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup fetch demo demo-gateway test lint sanity pytest molecule test-install test-system test-host guest test-guest test-live bench bench-live

# ansible-galaxy, run in this folder, installs where the link belongs.
setup: .venv/installed $(LINK)
	@test -L $(LINK) || { echo "$(LINK) is an installed copy, which would hide this checkout: remove it" >&2; exit 1; }

.venv/installed: requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement $<
	$(BIN)/python -m compileall -qq -x '/(ansible_collections|ansible_test|mypyc?|pip|setuptools)/' .venv/lib || true
	touch $@

$(LINK):
	mkdir -p $(@D)
	ln -sfn ../../.. $@

$(PROXMOX_2): | .venv/installed
	rm -rf .cache/wheel
	$(BIN)/pip install --quiet --no-deps --no-compile --ignore-requires-python --target .cache/wheel ansible==$(NEWEST_ANSIBLE)
	mkdir -p $(@D)
	mv .cache/wheel/ansible_collections/community/proxmox $@
	rm -rf .cache/wheel

# All that `make test` downloads.
fetch: setup $(PROXMOX_2)

demo: setup
	@$(BIN)/python -m tests.demo

# Leaves the simulator and the gateway running, until Ctrl-C.
demo-gateway: setup
	@$(BIN)/python -m tests.demo --stay

test: lint sanity pytest molecule

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/ansible-lint --offline </dev/null
	$(BIN)/antsibull-changelog lint
	$(BIN)/antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck . </dev/null

sanity: setup
	tests/sanity/run </dev/null

pytest: setup $(PROXMOX_2)
	$(BIN)/pytest --numprocesses $(JOBS) --dist worksteal --durations 15

molecule: setup
	$(BIN)/molecule test --all </dev/null

# Builds the collection, installs it outside the checkout, and runs it on the oldest and the newest ansible-core.
test-install: setup $(PROXMOX_2)
	$(BIN)/pytest tests/install

# Real Ceph, rootless Podman and Chromium on this machine, and OpenZFS and cgroup v2 in a QEMU guest.
# It needs root on Debian 12, and the packages that .ci/run installs.
test-system: test-host test-guest

test-host: setup
	$(BIN)/pytest tests/system -m 'not guest' --durations 5

guest:
	tests/system/guest-vm build

test-guest: setup guest
	$(BIN)/pytest tests/system -m guest --durations 5

# Against the cluster that the PROXMOX_* variables name, and only with LIVE_NODE, LIVE_STORAGE and LIVE_VMIDS.
test-live: setup
	$(BIN)/pytest tests/live --verbose -rsfE --tb=short $(LIVE_OPTIONS)

bench: setup
	$(BIN)/python -m tests.benchmarks

# A class of 30 on the cluster that `make test-live` would use. It needs 61 free VMIDs.
bench-live: setup
	$(BIN)/pytest tests/live/bench_class.py --capture=no -rsfE --tb=short $(LIVE_OPTIONS)
