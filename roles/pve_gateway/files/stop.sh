#!/bin/sh
set -eu
systemctl disable --quiet --now userquota-gateway.socket userquota-gateway-certificate.timer
systemctl stop 'userquota-gateway@*'
rm -rf /etc/systemd/system/userquota-gateway.socket.d
