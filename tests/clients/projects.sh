# shellcheck shell=bash
# Functions that install a client package as the manual says, into an empty project outside the checkout.
# Source this file from the checkout's root. It exports IDGEN_PROJECTS, the directory of the projects.
clone=$PWD
export IDGEN_PROJECTS
IDGEN_PROJECTS=$(mktemp -d)
trap 'rm -rf "$IDGEN_PROJECTS"' EXIT

# Usage: project NAME FILE...
# Makes a project with these files of the checkout, and enters it.
project() {
    mkdir "$IDGEN_PROJECTS/$1"
    cp -r "${@:2}" "$IDGEN_PROJECTS/$1"
    cd "$IDGEN_PROJECTS/$1" || exit
}

# The arguments are pip's.
install_python() {
    python3 -m venv --without-pip venv
    "$clone/target/venv/bin/pip" --python venv/bin/python install --quiet --disable-pip-version-check "$@"
}

pack_node() (cd clients/node && npm pack --silent --pack-destination "$IDGEN_PROJECTS" >/dev/null)

# Needs pack_node first. The arguments are further packages.
install_node() {
    echo '{}' >package.json
    npm install --silent --no-audit --no-fund "$IDGEN_PROJECTS"/redis-idgen-*.tgz "$@"
}

# The argument is the name of the project's module.
install_go() {
    go mod init "$1" 2>/dev/null
    go mod edit -replace idgen="$clone/clients/go"
    go get idgen 2>/dev/null
    go mod tidy 2>/dev/null
}

install_java() { mvn -q -B -f clients/java install; }

# Needs install_java first.
compile_java() { mvn -q -B compile dependency:build-classpath -Dmdep.outputFile=classpath; }
