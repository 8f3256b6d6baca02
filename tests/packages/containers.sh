#!/usr/bin/env bash
# Checks packaging/containers as far as that goes with no container engine: Compose reads its file, a real
# Kubernetes API server accepts the manifests, and the servers' arguments from both issue IDs.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/support/server.sh
source tests/support/server.sh
# shellcheck source=tests/support/database.sh
source tests/support/database.sh

PATH=$(tests/support/conda.sh kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd docker-compose jq):$PATH
server=$(tests/support/conda.sh redis-server=8.8.0)/redis-server
start_database

# Starts a server with a container's arguments, and takes an ID. Like the official image's entry point, it adds the
# module after those arguments.
check() {
    shift
    start_server "$server" "$@" --loadmodule "$PWD/target/x86_64-unknown-linux-gnu/release/libidgen.so"
    cli IDGEN.NEXT order
    cli INFO idgen | grep ledger_backend:postgres
    kill_server
}

compose=$(find "$(dirname "$(command -v jq)")/.." -type f -name docker-compose | sed -n 1p)
mapfile -t command < <(LEDGER_PASSWORD=secret "$compose" -f packaging/containers/compose.yaml config --format json |
    jq -r '.services.first.command[]')
echo secret >"$dir/ledger-password"
command=("${command[@]/#\/run\/secrets/$dir}")
check "${command[@]/#postgres:*/$url}"

base=$((10000 + RANDOM % 20000))
etcd --data-dir "$dir/etcd" --listen-client-urls http://127.0.0.1:$base --advertise-client-urls http://127.0.0.1:$base \
    --listen-peer-urls http://127.0.0.1:$((base + 1)) >"$dir/etcd.log" 2>&1 &
openssl genrsa -out "$dir/accounts.key" 2048
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >"$dir/tokens"
kube-apiserver --etcd-servers http://127.0.0.1:$base --bind-address 127.0.0.1 --secure-port $((base + 2)) \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir "$dir/certificates" \
    --token-auth-file "$dir/tokens" --service-account-issuer local --service-account-key-file "$dir/accounts.key" \
    --service-account-signing-key-file "$dir/accounts.key" --service-cluster-ip-range 10.0.0.0/24 >"$dir/api.log" 2>&1 &
api_server=$!
kubectl=(kubectl --kubeconfig /dev/null --cache-dir "$dir/cache" --server https://127.0.0.1:$((base + 2))
    --certificate-authority "$dir/certificates/apiserver.crt" --token "$token")
until "${kubectl[@]}" get --raw /readyz >/dev/null 2>&1; do
    ((SECONDS < 600))
    kill -0 "$api_server"
    sleep 0.2
done
"${kubectl[@]}" apply --validate=strict -f packaging/containers/kubernetes.yaml
mapfile -t command < <("${kubectl[@]}" get deployment idgen -o json | jq -r '.spec.template.spec.containers[0].args[]')
echo "idgen.ledger-url $url" >"$dir/redis.conf"
check "${command[@]/#\/etc\/idgen/$dir}"
