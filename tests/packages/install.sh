#!/usr/bin/env bash
# Checks that each package, and a build from a git URL, issues IDs outside the checkout.
# It needs root on Debian for x86-64, and the files of `make package`.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/support/server.sh
source tests/support/server.sh
# shellcheck source=tests/support/database.sh
source tests/support/database.sh

# Starts the given server with no ledger file and no data, and takes a segment before a crash and one after.
# Then it raises and lists the generator with the tool that `idgen_cli` names.
check() {
    echo "Checking $1"
    shift
    rm -rf "$dir"/{idgen.ledger*,appendonlydir,dump.rdb}
    local name=user$((++checks))
    start_server "$@"
    [[ $(cli IDGEN.SEGMENT $name 500) == $'1\n500' ]]
    kill_server
    start_server "$@"
    (($(cli IDGEN.NEXT $name) > 500))
    printf 'name,last\n%s,9000\n' $name | "${idgen_cli[@]}" -u "redis://127.0.0.1:$port" import -
    "${idgen_cli[@]}" -u "redis://127.0.0.1:$port" list --csv $name | grep "^$name,9000,"
    kill_server
}

# Fetches Debian's arm64 server and its libraries. They are only unpacked, not installed.
fetch_arm64_server() {
    local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::status=/dev/null
        -o "Dir::State::lists=$dir/apt/lists" -o "Dir::Cache=$dir/apt" -o APT::Sandbox::User=root)
    mkdir -p "$dir"/apt/{lists,archives}/partial
    apt-get "${apt[@]}" update
    apt-get "${apt[@]}" install -y --download-only --no-install-recommends redis-tools >/dev/null
    for deb in "$dir"/apt/archives/*.deb; do dpkg-deb -x "$deb" "$dir/arm64"; done
    # Debian ships one program for the server and the checkers. The name that it is called by selects the job.
    cp "$dir/arm64/usr/bin/redis-check-rdb" "$dir/arm64/usr/bin/redis-server"
}

checks=0
(cd target && sha256sum --quiet --check SHA256SUMS)
package() { echo "target/$(grep -o "[^ ]*$1\$" target/SHA256SUMS)"; }
for arch in x86_64 aarch64; do
    tar -xzf "$(package "$arch.tar.gz")" -C "$dir" --one-top-level=$arch --strip-components 1
    newest=$(readelf -V "$dir/$arch"/{libidgen.so,idgen-cli} | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
    printf '%s\n' "$newest" GLIBC_2.28 | sort -V --check
    [[ -s $dir/$arch/README.md && $(readelf -S "$dir/$arch/libidgen.so") != *.debug_* ]]
    sed -i "s|^loadmodule .*|loadmodule $dir/$arch/libidgen.so|" "$dir/$arch/redis.conf.example"
done
idgen_cli=("$dir/x86_64/idgen-cli")
check "the x86-64 tarball" "$server" "$dir/x86_64/redis.conf.example"

fetch_arm64_server
start_database
arm64=(qemu-aarch64-static -L "$dir/arm64" "$dir/arm64/usr/bin/redis-server")
quirk=(--ignore-warnings ARM64-COW-BUG --idgen.timeout-ms 60000)
idgen_cli=(qemu-aarch64-static -L "$dir/arm64" "$dir/aarch64/idgen-cli")
check "the arm64 tarball" "${arm64[@]}" "$dir/aarch64/redis.conf.example" "${quirk[@]}"
dpkg-deb -x "$(package arm64.deb)" "$dir/arm64"
idgen_cli=(qemu-aarch64-static -L "$dir/arm64" "$dir/arm64/usr/bin/idgen-cli")
check "the arm64 .deb, on PostgreSQL" "${arm64[@]}" --loadmodule "$dir/arm64/usr/lib/redis/modules/libidgen.so" \
    ledger-url "$url" "${quirk[@]}"

git clone --quiet "file://$PWD" "$dir/clone"
make -C "$dir/clone" --no-print-directory demo
refusal=$(timeout 60 "$server" --port 0 --unixsocket "$dir/demo.sock" --dir "$dir/clone" \
    --loadmodule "$dir/clone/target/demo/libidgen.so" ledger-url "$url" || true)
grep 'ledger-url needs the database drivers' <<<"$refusal"
make -C "$dir/clone" --no-print-directory demo-shared
# This step only checks that a clone has every file that `make install` needs. So it saves a release build, and installs
# the demo's library and the tarball's idgen-cli.
install "$dir/x86_64/idgen-cli" "$dir/clone/target/demo"
make -C "$dir/clone" --no-print-directory install DESTDIR="$dir/root" PREFIX=/usr \
    LIBRARY=target/demo/libidgen.so CLI=target/demo/idgen-cli
idgen_cli=("$dir/root/usr/bin/idgen-cli")
rm -rf "$dir/clone"
check "a build from a git URL" "$server" --loadmodule "$dir/root/usr/lib/redis/modules/libidgen.so"

dpkg-deb -x "$(package amd64.deb)" "$dir/amd64"
idgen_cli=("$dir/amd64/usr/bin/idgen-cli")
chown redis "$dir"
check "the amd64 .deb, with Debian's redis.conf and user" setpriv --reuid redis --regid redis --init-groups \
    /usr/bin/redis-server /etc/redis/redis.conf --daemonize no --logfile '' --pidfile '' \
    --loadmodule "$dir/amd64/usr/lib/redis/modules/libidgen.so"
[[ $(stat -c %U "$dir/idgen.ledger") == redis ]]
