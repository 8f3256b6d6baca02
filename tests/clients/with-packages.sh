#!/usr/bin/env bash
# Installs each client package into empty projects, with new and old releases of its Redis client.
# Then runs its arguments, with IDGEN_PROJECTS naming the directory of those projects.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=tests/clients/projects.sh
source tests/clients/projects.sh

python_project() (
    project "$1" clients/python/examples/*.py tests/clients/{drive,forking,greenlets}.py
    install_python "${@:2}"
)

node_project() (
    project node clients/node/examples/* tests/clients/drive.mjs
    install_node redis@6 ioredis@6 @types/node@20
    # Type-checks the examples against the declarations that the installed package contains.
    "$clone/clients/node/node_modules/.bin/tsc" --ignoreConfig --strict --checkJs --noEmit --skipLibCheck \
        --module nodenext --types node example.mjs with-*.mjs
)

older_node_project() (
    project older-node clients/node/examples/* tests/clients/drive.mjs
    install_node redis@6.0.0 ioredis@5.3.0
)

go_project() (
    project go clients/go/example tests/clients/drive.go
    install_go drive
    go build -o bin/ . ./example
    go get github.com/redis/go-redis/v9@v9.24.1 2>/dev/null
    go build -o bin/drive-newest .
)

java_project() (
    project "$@"
    compile_java
)

# The Java project again, with the oldest supported Jedis.
older_java_project() (
    project older-java clients/java/examples/* tests/clients/*.java
    sed -i '/<artifactId>jedis/ { n; s/<version>[^<]*/<version>7.2.0/; }' pom.xml
    compile_java
)

# The shop on Spring Boot 4, without the framework $1.
shop_without() (
    project "shop-without-$1" tests/clients/shop/*
    rm -r "src/main/java/shop/With$1.java" src/main/java/faulty
    sed -i -e '/<parent>/,/<\/parent>/ s/<version>[^<]*/<version>4.2.0/' \
        -e '/boot3-starter/ { s/boot3/boot4/; n; s/<version>[^<]*/<version>3.5.16/; }' pom.xml
    compile_java
)

python_project python "$clone/clients/python" -c "$clone/tests/clients/requirements.txt" django gevent pybreaker
python_project older-python "git+file://$clone#subdirectory=clients/python" redis==5.2.0
pack_node
node_project
older_node_project
go_project
install_java
java_project java clients/java/examples/* tests/clients/*.java
older_java_project
java_project shop tests/clients/shop/*
shop_without Hibernate
shop_without MybatisPlus
"$@"
