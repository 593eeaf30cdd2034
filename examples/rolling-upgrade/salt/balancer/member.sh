#!/bin/sh
# member drain ID   send that member no new request, and wait for those that it has
# member ready ID   send it requests again
set -eu
state=$1 id=$2

ask() { echo "$1" | socat - UNIX-CONNECT:/run/haproxy/admin.sock; }

# HAProxy answers a command that it accepts with an empty line.
refusal=$(ask "set server app/$id state $state")
if [ -n "$refusal" ]; then
	echo "$refusal" >&2
	exit 1
fi
[ "$state" = drain ] || exit 0

for _ in $(seq 60); do
	# The fifth column counts the member's open sessions.
	open=$(ask 'show stat' | awk -F, -v id="$id" '$1 == "app" && $2 == id { print $5 }')
	[ "$open" != 0 ] || exit 0
	sleep 1
done
echo "$id still has $open open sessions" >&2
exit 1
