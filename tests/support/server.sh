# shellcheck shell=bash
# For scripts to source: one throwaway server on a free loopback port, in $dir, gone when they exit.

server=$(command -v "${REDIS_SERVER:-redis-server}")
dir=$(mktemp -d)
pid=
trap 'kill_server; rm -rf "$dir"' EXIT

# Runs the given command line, which starts a server, with a port and a directory added.
start_server() {
    while true; do
        port=$((10000 + RANDOM % 20000))
        : >"$dir/log"
        "$@" --bind 127.0.0.1 --port "$port" --dir "$dir" >>"$dir/log" 2>&1 &
        pid=$!
        while kill -0 "$pid" 2>/dev/null; do
            grep -q 'Ready to accept connections' "$dir/log" && return
            sleep 0.05
        done
        pid=
        grep -q 'Address already in use' "$dir/log" || break
    done
    cat "$dir/log" >&2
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
