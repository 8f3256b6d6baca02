#!/usr/bin/env bash
# Builds each client package, and installs it as the manual says into an empty project outside the checkout.
# Then runs its arguments, with IDGEN_PROJECTS naming the directory of those projects.
set -euo pipefail
cd "$(dirname "$0")/../.."
clone=$PWD
export IDGEN_PROJECTS
IDGEN_PROJECTS=$(mktemp -d)
trap 'rm -rf "$IDGEN_PROJECTS"' EXIT

# Makes the project $1, copies the other arguments into it from the checkout, and enters it.
project() {
    mkdir "$IDGEN_PROJECTS/$1"
    cp -r "${@:2}" "$IDGEN_PROJECTS/$1"
    cd "$IDGEN_PROJECTS/$1"
}

python_project() (
    project "$1" clients/python/examples/*.py tests/clients/{drive,forking}.py
    python3 -m venv --without-pip venv
    "$clone/target/venv/bin/pip" --python venv/bin/python install --quiet --disable-pip-version-check "${@:2}"
)

node_project() (
    (cd clients/node && npm pack --silent --pack-destination "$IDGEN_PROJECTS" >/dev/null)
    project node clients/node/examples/* tests/clients/drive.mjs
    echo '{}' >package.json
    npm install --silent --no-audit --no-fund "$IDGEN_PROJECTS"/redis-idgen-*.tgz redis@6 ioredis@6 @types/node@20
    # Type-checks the examples against the declarations that the installed package contains.
    "$clone/clients/node/node_modules/.bin/tsc" --ignoreConfig --strict --checkJs --noEmit --skipLibCheck \
        --module nodenext --types node example.mjs with-*.mjs
)

older_node_project() (
    project older-node clients/node/examples/* tests/clients/drive.mjs
    echo '{}' >package.json
    npm install --silent --no-audit --no-fund "$IDGEN_PROJECTS"/redis-idgen-*.tgz redis@6.0.0 ioredis@5.3.0
)

go_project() (
    project go clients/go/example tests/clients/drive.go
    go mod init drive 2>/dev/null
    go mod edit -replace idgen="$clone/clients/go"
    go get idgen 2>/dev/null
    go mod tidy 2>/dev/null
    go build -o bin/ . ./example
    go get github.com/redis/go-redis/v9@v9.24.1 2>/dev/null
    go build -o bin/drive-newest .
)

compile_java() { mvn -q -B compile dependency:build-classpath -Dmdep.outputFile=classpath; }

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

python_project python "$clone/clients/python" -c "$clone/tests/clients/requirements.txt" django pybreaker
python_project older-python "git+file://$clone#subdirectory=clients/python" redis==5.2.0
node_project
older_node_project
go_project
mvn -q -B -f clients/java install
java_project java clients/java/examples/* tests/clients/*.java
older_java_project
java_project shop tests/clients/shop/*
shop_without Hibernate
shop_without MybatisPlus
"$@"
