#!/usr/bin/env bash
# `make demo`: takes IDs from a throwaway server, kills it, and takes more. The argument is the library.
set -euo pipefail
# shellcheck source=tests/support/server.sh
source "$(dirname "$0")/../tests/support/server.sh"

show() {
    local reply
    reply=$(cli --no-raw "$@")
    printf '  %-24s %s\n' "$*" "${reply//$'\n'/  }"
}

take_ids() {
    show IDGEN.NEXT order
    show IDGEN.NEXT order
    show IDGEN.SEGMENT user 500
    show IDGEN.NEXT invoice
    show INCR counter
    show INCR counter
}

start=(start_server "$server" --save '' --loadmodule "$1")
"${start[@]}"
cli IDGEN.CREATE invoice SEQUENCE FORMAT 'INV{yyyy}{MM}{dd}-{seq:6}' RESET DAILY >/dev/null
echo "A server with no RDB and no AOF, on 127.0.0.1:$port:"
take_ids

kill_server
"${start[@]}"
echo
echo "After kill -9 and a restart, idgen skips the IDs that it had reserved and repeats none. Plain INCR starts again at 1:"
take_ids
