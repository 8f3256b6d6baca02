#!/usr/bin/env bash
# Records sample files of the present format: record.sh LIBRARY NEW_DIRECTORY.
# Use the oldest supported server, whose files the newer ones read. A released sample never changes.
set -euo pipefail
# shellcheck source=tests/support/server.sh
source "$(dirname "$0")/../support/server.sh"
# shellcheck source=tests/support/database.sh
source "$(dirname "$0")/../support/database.sh"

secret=a-secret-for-the-samples

create_all() {
    cli IDGEN.CREATE coupon SEQUENCE FORMAT 'C-{seq:6}{check}' CHARACTERS 23456789BCDFGHJKMNPQRSTVWXZ SCRAMBLE $secret
    cli IDGEN.CREATE word SEQUENCE FORMAT '{node:1}{seq:3}{check}' CHARACTERS zyxwvutsrqA
    cli IDGEN.ALTER word FORMAT 'W{node:1}{seq:4}{check}'
    cli IDGEN.CREATE reference SEQUENCE START 5200810 FORMAT 'RF{check:rf}{seq}'
    cli IDGEN.CREATE lot SEQUENCE FORMAT '{yy}{doy}{seq:3}{check:luhn}' RESET DAILY
    cli IDGEN.CREATE barcode SEQUENCE FORMAT '4012345{seq:5}{check:gs1}'
    cli IDGEN.ADVANCE rewound 9000000 AS SEQUENCE
    cli IDGEN.REWIND rewound FROM 9000000 TO 900
    cli SET adopted 41000
    cli IDGEN.CREATE adopted SEQUENCE ADOPT
    for name in "${names[@]}"; do cli IDGEN.NEXT "$name" COUNT 3; done
}

# A remembered key and a protected counter whose strings are gone, and a hashed tombstone.
use_and_delete() {
    cli SET id:remembered 500
    until cli IDGEN.SCAN 0 | grep -q id:remembered; do sleep 0.05; done
    cli DEL id:remembered
    cli INCRBY id:gone 70
    cli DEL id:gone
    cli IDGEN.NEXT dropped
    cli IDGEN.DROP dropped
}

names=(coupon word reference lot barcode rewound adopted)
mkdir "$2"
start_server "$server" --appendonly yes --aof-use-rdb-preamble no --loadmodule "$(realpath "$1")" incr-prefixes id:
create_all
for name in "${names[@]}"; do
    # redis-cli ends a raw reply with a line break.
    cli DUMP "$name" | head -c -1 >"$2/$name.dump"
done
cli BGREWRITEAOF
while cli INFO persistence | grep -q 'aof_rewrite_in_progress:1'; do sleep 0.05; done
use_and_delete
cli SHUTDOWN SAVE
wait
cp "$(dirname "$0")/../../redis.conf.example" "$2"
cp -r "$dir"/{dump.rdb,appendonlydir,idgen.ledger} "$2"

start_database
data=$(mktemp -d -p "$dir")
start_server "$server" --loadmodule "$(realpath "$1")" incr-prefixes id: ledger-url "$url" reserve-seconds 10
create_all
use_and_delete
cli SHUTDOWN NOSAVE
wait
columns="encode(id, 'hex'), token, previous, encode(record, 'hex'), db, encode(name, 'hex'),
    regexp_replace(written_by, '^[^,]*', 'host')"
postgres_program psql -At -F ' ' "$url" -c "SELECT $columns FROM idgen_ledger ORDER BY db, name" >"$2/rows.txt"
