#!/usr/bin/env bash
# Makes hosts out of namespaces on this machine, joined by a private network that leads nowhere else.
#
#   hosts.sh with COUNT COMMAND...   runs COMMAND beside the hosts 10.9.0.1 and on; start it under
#                                    `unshare --map-root-user --net --mount`
#   hosts.sh HOST WORD...            a launcher's remote shell
set -euo pipefail
PATH=$PATH:/usr/sbin

if [ "$1" != with ]; then
  host=$1
  shift
  exec ip netns exec "$host" unshare --uts sh -c "hostname node${host##*.} && $*"
fi

mount -t tmpfs none /run # where ip keeps the namespaces' names
ip link set dev lo up
ip link add name switch type bridge
ip address add 10.9.0.254/24 dev switch
ip link set dev switch up
for number in $(seq "$2"); do
  host=10.9.0.$number
  ip netns add "$host"
  ip link add name "port$number" type veth peer name eth0 netns "$host"
  ip link set dev "port$number" master switch up
  ip -n "$host" address add "$host/24" dev eth0
  ip -n "$host" link set dev eth0 up
  ip -n "$host" link set dev lo up
done
shift 2
exec "$@"
