#!/usr/bin/env bash
# Checks that the module loads and issues outside the checkout: from the package, from a clone, and
# under Debian's redis.conf and its user. It needs root for that, and Debian's redis-server.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/support/server.sh
source tests/support/server.sh

# Starts the given server on an empty directory, and takes a segment before a crash and one after.
check() {
    echo "Checking $1"
    shift
    rm -f "$dir"/idgen.ledger*
    start_server "$@"
    [[ $(cli IDGEN.SEGMENT user 500) == $'1\n500' ]]
    kill_server
    start_server "$@"
    (($(cli IDGEN.NEXT user) > 500))
    kill_server
}

make package
tar -xzf "$(find target -maxdepth 1 -name 'idgen-*.tar.gz' | sort -V | tail -n 1)" -C "$dir" --one-top-level=package --strip-components 1
grep -q 'needs glibc 2\.' "$dir/package/REQUIRES"
[[ -s $dir/package/README.md && $(objdump -h "$dir/package/libidgen.so") != *.debug_* ]]
sed -i "s|^loadmodule .*|loadmodule $dir/package/libidgen.so|" "$dir/package/redis.conf.example"
check "the package" "$server" "$dir/package/redis.conf.example"

git clone --quiet "file://$PWD" "$dir/clone"
make -C "$dir/clone" install DESTDIR="$dir/root" PREFIX=/usr
rm -rf "$dir/clone"
installed=$dir/root/usr/lib/redis/modules/libidgen.so
check "a clone" "$server" --loadmodule "$installed"

chown redis "$dir"
check "Debian's redis.conf, as the user redis" setpriv --reuid redis --regid redis --init-groups \
    /usr/bin/redis-server /etc/redis/redis.conf --daemonize no --logfile '' --pidfile '' --loadmodule "$installed"
[[ $(stat -c %U "$dir/idgen.ledger") == redis ]]
