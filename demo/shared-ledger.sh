#!/usr/bin/env bash
# `make demo-shared`: two throwaway servers on one ledger in PostgreSQL. The argument is the library.
set -euo pipefail
# shellcheck source=tests/support/server.sh
source "$(dirname "$0")/../tests/support/server.sh"
# shellcheck source=tests/support/database.sh
source "$(dirname "$0")/../tests/support/database.sh"

library=$1

start_on_an_empty_disk() {
    data=$(mktemp -d -p "$dir")
    start_server "$server" --save '' --repl-diskless-sync-delay 0 --loadmodule "$library" \
        ledger-url "$url" incr-prefixes id:
}

# Takes three numbers from a listed key, and three from a key that is not listed.
take_ids() {
    local protected plain
    protected=$(for _ in 1 2 3; do cli INCR id:order; done | tee -a "$dir/protected" | xargs)
    plain=$(for _ in 1 2 3; do cli INCR plain; done | tee -a "$dir/plain" | xargs)
    printf '  %-4s INCR id:order  %-18s INCR plain  %s\n' "$1" "$protected" "$plain"
}

start_database
start_on_an_empty_disk
echo "Server A has its ledger in PostgreSQL, and protects INCR on the keys that begin with id:"
take_ids A

kill_server
start_on_an_empty_disk
a=$port
echo "After kill -9, server A starts again on an empty disk:"
take_ids A

start_on_an_empty_disk
b=$port
cli REPLICAOF 127.0.0.1 "$a" >/dev/null
until cli INFO replication | grep -q master_link_status:up; do sleep 0.05; done
cli REPLICAOF NO ONE >/dev/null
echo "A split brain: replica B is promoted while A is still running, and both issue IDs:"
for _ in 1 2; do
    port=$a take_ids A
    port=$b take_ids B
done

repeats() { sort "$dir/$1" | uniq -d | wc -l; }
echo "Numbers that were issued more than once: $(repeats protected) with idgen, and $(repeats plain) without."
(($(repeats protected) == 0))
