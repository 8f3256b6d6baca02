# The server to use. redis-cli and redis-benchmark must be beside it.
REDIS_SERVER ?= redis-server
# For `make run`. Not 6379, where a packaged server may be running.
PORT ?= 6380
PREFIX ?= /usr/local
SOAK_SECONDS ?= 1200
export REDIS_SERVER
# Most tests wait for servers, so more of them fit than there are cores.
export RUST_TEST_THREADS ?= 6

SETUP := scripts/install-system-packages.sh
CONDA := tests/support/conda.sh
LIBRARY := target/release/libidgen.so
CLI := target/release/idgen-cli
DEMO_LIBRARY := $(CURDIR)/target/demo/libidgen.so
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
VENV := $(CURDIR)/target/venv
LIBRARIES := tests/clients/libraries
PACKAGE_TOOLS := $(VENV) clients/node/node_modules
# The last release, which the upgrade is tested from.
RELEASED := 6860b72
TEST_NEEDS := compiler libclang server openssl postgres mariadb pgbouncer script

.PHONY: all build cli demo demo-shared run test test-servers test-clients test-libraries test-packages \
	test-deployments soak bench bench-clients lint package install

all: build cli
build: $(LIBRARY)
cli: $(CLI)

# Rules on files, so that `sudo make install` needs no Rust after `make`.
$(LIBRARY): Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	$(SETUP) compiler libclang
	cargo build --locked --release
	touch $@

$(CLI): Cargo.toml Cargo.lock clients/cli/Cargo.toml $(shell find clients/cli/src -name '*.rs')
	$(SETUP) compiler
	cargo build --locked --release --package idgen-cli
	touch $@

demo:
	$(SETUP) compiler libclang server
	cargo build --locked --profile demo --no-default-features
	@demo/one-server.sh $(DEMO_LIBRARY)

demo-shared:
	$(SETUP) compiler libclang server postgres
	cargo build --locked --profile demo
	@demo/shared-ledger.sh $(DEMO_LIBRARY)

run: $(LIBRARY)
	$(SETUP) server
	mkdir -p target/run
	sed 's|^loadmodule .*|loadmodule ../release/libidgen.so|; s|^port .*|port $(PORT)|' redis.conf.example >target/run/redis.conf
	$(REDIS_SERVER) target/run/redis.conf --dir target/run

# ONLY="--test server" leaves out the tests that need no server.
test:
	$(SETUP) $(TEST_NEEDS)
	cargo test --locked $(ONLY)

test-servers:
	$(SETUP) server
	set -e; for server in $$($(CONDA) redis-server=7.2.11)/redis-server $$($(CONDA) redis-server=7.4.7)/redis-server \
		$$(tests/support/valkey8.sh); do $(MAKE) test ONLY='--test server' REDIS_SERVER=$$server; done

test-clients: $(PACKAGE_TOOLS) $(LIBRARIES)/node_modules target/libraries-classpath target/debug/libidgen_released.so
	$(SETUP) $(TEST_NEEDS) faketime go php promtool prometheus-redis-exporter
	javac -proc:none -Xlint:all,-path,-classfile -Werror -cp "$$(cat target/libraries-classpath)" -d target/clients $(LIBRARIES)/*.java
	tests/clients/with-packages.sh cargo test --locked --test clients -- --test-threads 2

# The unedited libraries alone, on the servers in SERVERS. `make test-clients` compiles them.
test-libraries:
	set -e; for server in $(SERVERS); do REDIS_SERVER=$$server cargo test --locked --test clients _none_repeats; done

test-packages: package
	$(SETUP) server postgres qemu
	tests/packages/install.sh

test-deployments: package
	$(SETUP) server postgres mmdebstrap nspawn
	tests/packages/systemd.sh
	tests/packages/containers.sh

# The simulation and the campaign on real servers, side by side.
soak:
	$(SETUP) $(TEST_NEEDS)
	cargo test --locked --no-run
	IDGEN_SOAK_SECONDS=$(SOAK_SECONDS) $(MAKE) -j2 soak-simulation soak-campaign

.PHONY: soak-simulation soak-campaign
soak-simulation:
	cargo test --locked --lib no_id_repeats -- --nocapture
soak-campaign:
	cargo test --locked --test server campaign -- --nocapture

# BENCH picks some of speed, scale, failover, restart, cold, idle, listed, cli and demo. SECTIONS picks parts of the first.
bench: $(LIBRARY) $(CLI)
	$(SETUP) server openssl postgres mariadb
	cargo build --locked --release --example idle_module
	IDGEN_MODULE=$(LIBRARY) IDGEN_CLI=$(CLI) cargo bench --locked --profile dev $(BENCH:%=--bench %) -- $(SECTIONS)

# LANGUAGES picks some of python, node, go and java.
bench-clients: $(LIBRARY) $(PACKAGE_TOOLS)
	$(SETUP) server go java maven
	IDGEN_MODULE=$(LIBRARY) benches/clients/run.sh $(LANGUAGES)

# `cargo check` can deny warnings only by flags that would build every dependency again.
# --all-targets leaves out those that run only when they are named, even if they are.
lint: $(PACKAGE_TOOLS)
	$(SETUP) compiler libclang java checkstyle shellcheck go lua-check
	cargo fmt --all --check
	set -e; for targets in --all-targets '--test clients --bench clients' '--package idgen-cli --all-targets'; do \
		cargo check --locked $$targets 2>target/check.log && ! grep -q '^warning' target/check.log \
			|| { cat target/check.log; exit 1; }; \
		cargo clippy --locked $$targets -- -D warnings; done
	shellcheck .ci/run $$(git ls-files '*.sh')
	$(VENV)/bin/ruff check --no-cache clients tests benches
	$(VENV)/bin/ruff format --no-cache --check $$(git ls-files '*.py')
	$(VENV)/bin/mypy --strict --allow-untyped-calls --cache-dir target/mypy clients/python/src clients/python/examples
	npm --prefix clients/node run --silent lint
	checkstyle -c tests/clients/checkstyle.xml $$(git ls-files '*.java')
	! gofmt -l clients/go tests/clients benches/clients | grep .
	go -C clients/go vet ./...
	go -C clients/go vet $(CURDIR)/tests/clients/drive.go
	go -C clients/go vet $(CURDIR)/benches/clients/bench.go
	luacheck --quiet --std lua51 --read-globals redis -- packaging/monitoring

package: target/zig
	$(SETUP) compiler libclang dpkg x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
	PATH="$(CURDIR)/target/zig/bin:$$PATH" packaging/build.sh $(VERSION)

install: $(LIBRARY) $(CLI)
	install -D -m 755 $(CLI) "$(DESTDIR)$(PREFIX)/bin/idgen-cli"
	install -D -m 755 $(LIBRARY) "$(DESTDIR)$(PREFIX)/lib/redis/modules/libidgen.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/idgen" README.md CHANGELOG.md redis.conf.example
	cp -r docs "$(DESTDIR)$(PREFIX)/share/doc/idgen"

$(VENV): tests/clients/requirements.txt
target/zig: packaging/requirements.txt
$(VENV) target/zig:
	python3 -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check -r $^
	touch $@

target/libraries-classpath: $(LIBRARIES)/pom.xml
	$(SETUP) java maven
	mvn -q -B -f $^ dependency:build-classpath -Dmdep.outputFile=$(CURDIR)/$@
	touch $@

%/node_modules: %/package-lock.json
	npm --prefix $(@D) ci --no-audit --no-fund

# Under a name of its own, so that it can share the builds of its dependencies.
target/debug/libidgen_released.so: Makefile
	$(SETUP) compiler libclang
	rm -rf target/released && mkdir -p target/released
	git archive $(RELEASED) | tar -x --touch -C target/released
	sed -i 's/^name = "idgen"/name = "idgen_released"/' target/released/Cargo.toml
	cargo build --locked --lib --manifest-path target/released/Cargo.toml --target-dir target
