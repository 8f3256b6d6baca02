#!/usr/bin/env bash
# Unpacks Valkey 8 from Debian 12's backports under target/servers, and prints the server's path.
set -euo pipefail
prefix=$(realpath -m "$(dirname "$0")/../../target/servers/valkey-server-8")
programs=$prefix/usr/bin

if [[ ! -e $programs/valkey-server ]]; then
    mkdir -p "$prefix"/{lists,archives}/partial
    cd "$prefix"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    echo "deb $mirror bookworm-backports main" >sources.list
    apt=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$PWD/lists"
        -o "Dir::Cache=$PWD")
    { apt-get "${apt[@]}" update && apt-get "${apt[@]}" download valkey-tools; } >&2
    dpkg-deb -x valkey-tools_*.deb .
    ln -s valkey-cli "$programs/redis-cli"
    ln -s valkey-benchmark "$programs/redis-benchmark"
    # Valkey's one program acts as the server or as a checker, depending on the name that it is called by.
    # Valkey 8.0.1 can write a nodes.conf in which a replica has another shard ID than its primary, and then refuses
    # that file at its next start. So the wrapper corrects the shard IDs first.
    cat >"$programs/valkey-server" <<'EOF'
#!/usr/bin/env bash
if [[ -f nodes.conf ]]; then
    awk 'NR == FNR { shard[$1] = substr($2, index($2, "shard-id=")); next }
        $4 in shard { sub(/shard-id=.*/, shard[$4], $2) } 1' nodes.conf nodes.conf >nodes.fixed
    mv nodes.fixed nodes.conf
fi
exec -a valkey-server "${0%/*}/valkey-check-rdb" "$@"
EOF
    chmod +x "$programs/valkey-server"
fi
echo "$programs/valkey-server"
