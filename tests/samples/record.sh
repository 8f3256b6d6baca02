#!/usr/bin/env bash
# Records sample files of the present format: record.sh LIBRARY NEW_DIRECTORY.
# Use the oldest supported server, whose files the newer ones read. A released sample never changes.
set -euo pipefail
# shellcheck source=tests/support/server.sh
source "$(dirname "$0")/../support/server.sh"

mkdir "$2"
start_server "$server" --appendonly yes --aof-use-rdb-preamble no --loadmodule "$(realpath "$1")"
cli IDGEN.CREATE stamp TIMESTAMP EPOCH 2020-01-01 NODEBITS 4 TZ -03:30
cli IDGEN.CREATE plain SEQUENCE START 5 INCREMENT 10 MAX 99999 RESERVE 50 RETAIN 30
cli IDGEN.CREATE daily SEQUENCE FORMAT 'D{yyyy}{MM}{dd}-{seq:6}' RESET DAILY TZ America/New_York
cli IDGEN.CREATE monthly SEQUENCE FORMAT 'M{yy}{MM}-{node:2}-{seq}' RESET MONTHLY
cli IDGEN.CREATE yearly SEQUENCE FORMAT 'Y{yyyy}-{seq}' RESET YEARLY
cli IDGEN.CREATE flake SNOWFLAKE EPOCH 2014-09-01 TICK 10 BITS 39 16 8
for name in stamp plain daily monthly yearly flake; do
    cli IDGEN.SEGMENT $name 3
    # redis-cli ends a raw reply with a line break.
    cli DUMP $name | head -c -1 >"$2/$name.dump"
done
cli IDGEN.NEXT dropped

cli BGREWRITEAOF
while cli INFO persistence | grep -q 'aof_rewrite_in_progress:1'; do sleep 0.05; done
cli IDGEN.DROP dropped
cli -n 1 IDGEN.SEGMENT keyless 3
cli -n 1 DEL keyless
cli SHUTDOWN SAVE
wait
pid=
cp -r "$dir"/{dump.rdb,appendonlydir,idgen.ledger} "$2"
