# shellcheck shell=bash
# For scripts to source: throwaway servers on free loopback ports, which are killed when the script exits.

server=$(command -v "${REDIS_SERVER:-redis-server}")
dir=$(mktemp -d)
pid=
trap clean_up EXIT

clean_up() {
    for pid in $(jobs -p); do kill_server; done
    rm -rf "$dir"
}

# Runs the given command line, which starts a server in $data or else $dir. Sets $port and $pid.
start_server() {
    while true; do
        port=$((10000 + RANDOM % 20000))
        : >"${data:-$dir}/log"
        "$@" --bind 127.0.0.1 --port "$port" --dir "${data:-$dir}" >>"${data:-$dir}/log" 2>&1 &
        pid=$!
        while kill -0 "$pid" 2>/dev/null; do
            grep -q 'Ready to accept connections' "${data:-$dir}/log" && return
            sleep 0.05
        done
        pid=
        grep -q 'Address already in use' "${data:-$dir}/log" || break
    done
    cat "${data:-$dir}/log" >&2
    return 1
}

kill_server() {
    [[ -z $pid ]] || { kill -9 "$pid" && wait "$pid"; } 2>/dev/null || true
    pid=
}

# Fails if the reply is an error.
cli() {
    "${server%/*}/redis-cli" -e -p "$port" "$@"
}
