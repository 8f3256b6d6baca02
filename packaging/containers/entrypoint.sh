#!/bin/sh
# The official entry point loads every library in its modules directory, and a second load aborts the start.
# CONFIG REWRITE writes a loadmodule line for each of them, so this takes those lines out again.
set -eu
loaded="^loadmodule \"\{0,1\}${IDGEN_MODULES_DIR:-/usr/local/lib/redis/modules}/"
config=${1:-}
case $config in *redis-server) config=${2:-} ;; esac
if [ -f "$config" ] && grep -q "$loaded" "$config"; then
    rest=$(grep -v "$loaded" "$config")
    # Write in place, because a file that is mounted by itself cannot be replaced.
    printf '%s\n' "$rest" >"$config"
fi
exec docker-entrypoint.sh "$@"
