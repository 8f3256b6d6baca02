#!/usr/bin/env bash
# Installs whichever of the named needs are missing, on Debian or Ubuntu. Elsewhere it lists them.
set -euo pipefail

has() { PATH=$PATH:/usr/sbin command -v "$1" >/dev/null; }
has_library() { [[ -n $(find /usr/lib* -maxdepth 6 -path "$1" -print -quit 2>/dev/null) ]]; }
# Some systems have the library without the C headers that it needs.
has_libclang() { has_library '*/libclang.so*' && has_library '*/clang/*/include/stddef.h'; }
fail() {
    echo "$*" >&2
    exit 1
}

server=${REDIS_SERVER:-redis-server}
packages=()
for need in "$@"; do
    case $need in
    compiler)
        has cargo || fail "Rust is missing: install it with rustup."
        has cc || packages+=(build-essential)
        ;;
    libclang) [[ -n ${LIBCLANG_PATH:-} ]] || has_libclang || packages+=(libclang-dev) ;;
    java) has javac || packages+=(default-jdk-headless) ;;
    postgres) has_library '*/postgresql/*/bin/initdb' || has initdb || packages+=(postgresql) ;;
    mariadb) [[ -n ${MYSQL_SERVER:-} ]] || has mariadbd || packages+=(mariadb-server) ;;
    maven) has mvn || packages+=(maven) ;;
    go) has go || fail "Go is missing: install version 1.26 or later." ;;
    promtool) has promtool || packages+=(prometheus) ;;
    qemu) has qemu-aarch64-static || packages+=(qemu-user-static) ;;
    nspawn) has systemd-nspawn || packages+=(systemd-container) ;;
    script) has script || packages+=(bsdutils) ;;
    lua-check) has luacheck || packages+=(lua-check) ;;
    php) has php && has_library '*/php/*/redis.so' && [[ -d /usr/share/php/Predis ]] || packages+=(php-cli php-redis php-predis) ;;
    *-unknown-linux-gnu) [[ -d $(rustc --print target-libdir --target "$need") ]] || rustup target add "$need" ;;
    server)
        has "$server" || [[ $server == redis-server ]] || fail "REDIS_SERVER is $server, which does not exist."
        has "$server" || packages+=(redis-server)
        ;;
    *) has "$need" || packages+=("$need") ;;
    esac
done
((${#packages[@]})) || exit 0

has apt-get || fail "Install your system's equivalent of these Debian packages, then try again: ${packages[*]}"
echo "Installing ${packages[*]}"
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
