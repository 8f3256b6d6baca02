#!/usr/bin/env bash
# Usage: run.sh [python] [node] [go] [java]
# Installs the client packages of these languages, by default all, and measures them.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/clients/projects.sh
source tests/clients/projects.sh

(($#)) || set -- python node go java
for language in "$@"; do (
    case $language in
    python)
        project python clients/python/examples/*example.py benches/clients/bench.py
        install_python "$clone/clients/python" -c "$clone/tests/clients/requirements.txt"
        ;;
    node)
        pack_node
        project node clients/node/examples/with-*.mjs benches/clients/bench.mjs
        install_node redis@6 ioredis@6
        ;;
    go)
        project go benches/clients/bench.go
        install_go bench
        go build -o bin/ .
        ;;
    java)
        install_java
        project java clients/java/examples/* benches/clients/Bench.java
        cosid='<groupId>me.ahoo.cosid</groupId><artifactId>cosid-core</artifactId><version>4.1.1</version>'
        sed -i "s|</dependencies>|<dependency>$cosid</dependency>&|" pom.xml
        compile_java
        ;;
    *)
        echo "There is no client package for '$language'. Choose from python, node, go and java." >&2
        exit 2
        ;;
    esac
) done
cargo bench --locked --profile dev --bench clients -- "$@"
