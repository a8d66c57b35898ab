#!/bin/sh
# take-over.sh INSTANCE: start this instance on the shared socket and, once it can admit requests, let any other finish.
# It prints "changed" if it changed anything. Until the new instance is ready, the socket goes on starting the old one.
set -eu
instance=userquota-gateway@$1.service
socket=userquota-gateway.socket
timer=userquota-gateway-certificate.timer
pointer=/etc/systemd/system/$socket.d/instance.conf
. "/etc/userquota-gateway/$1.env"

others() {
  systemctl list-units --plain --no-legend --state "$1" 'userquota-gateway@*' | cut -d' ' -f1 | grep -vxF "$instance" || true
}

status() {
  systemctl show --property StatusText --value "$instance"
}

point_socket_here() {
  mkdir -p "${pointer%/*}"
  printf '# listens on %s\n[Socket]\nService=%s\n' "$LISTEN" "$instance" >"$pointer"
  systemctl daemon-reload
  echo changed
}

fail() {
  grep -qF "$instance" "$pointer" || systemctl stop "$instance"
  journalctl --no-pager --lines 15 --output cat --unit "$instance" >&2 || true
  echo "$1" >&2
  exit 1
}

if ! grep -qsxF "# listens on $LISTEN" "$pointer"; then
  # No instance can hand over another address, and the old one may be in the way of the new.
  [ ! -e "$pointer" ] || systemctl stop $socket 'userquota-gateway@*'
  point_socket_here
else
  systemctl daemon-reload
fi

for unit in $socket $timer; do
  if ! { systemctl is-enabled --quiet $unit && systemctl is-active --quiet $unit; }; then
    [ $unit = $timer ] || systemctl stop 'userquota-gateway@*'  # a socket does not start while its service runs
    if ! systemctl enable --quiet --now $unit; then
      systemctl disable --quiet $unit  # or at the next boot it would take the port before its owner, which may be pveproxy
      fail "$unit did not start. Is $LISTEN in use?"
    fi
    echo changed
  fi
done

if ! systemctl is-active --quiet "$instance" || [ "$(status)" != ready ]; then
  echo changed
  systemctl restart "$instance" || fail "The gateway did not start"
  [ "$(status)" = ready ] || fail "The gateway cannot admit requests: $(status)"
fi
grep -qF "$instance" "$pointer" || point_socket_here

for old in $(others active,activating); do
  systemctl stop --no-block "$old"
  echo changed
done
find /etc/userquota-gateway -name '*.env' ! -name "$1.env" -delete
# A process that is finishing may yet import from its archive.
[ -n "$(others active,deactivating)" ] || find "${PYTHONPATH%/*}" -name 'gateway-*.zip' ! -path "$PYTHONPATH" -delete
