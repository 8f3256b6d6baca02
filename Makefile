# The server to use. redis-cli and redis-benchmark must be beside it.
REDIS_SERVER ?= redis-server
# For `make run`. Not 6379, where a packaged server may be running.
PORT ?= 6380
PREFIX ?= /usr/local
export REDIS_SERVER

SETUP := tests/support/setup.sh
LIBRARY := target/release/libidgen.so
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PACKAGE := idgen-$(VERSION)-linux-$(shell uname -m)
VENV := $(CURDIR)/target/venv

.PHONY: build demo run test test-clients test-maven-clients bench lint package install

build: $(LIBRARY)

# A rule on files, so that `sudo make install` needs no Rust after `make`.
$(LIBRARY): Cargo.toml Cargo.lock $(shell find src -name '*.rs')
	$(SETUP) compiler libclang
	cargo build --locked --release
	touch $@

demo: $(LIBRARY)
	@$(SETUP) server
	@docs/demo.sh $(CURDIR)/$(LIBRARY)

run: $(LIBRARY)
	$(SETUP) server
	mkdir -p target/run
	sed 's|^loadmodule .*|loadmodule ../release/libidgen.so|; s|^port .*|port $(PORT)|' redis.conf.example >target/run/redis.conf
	$(REDIS_SERVER) target/run/redis.conf --dir target/run

test:
	$(SETUP) compiler libclang server faketime
	cargo test --locked

test-clients: $(VENV) docs/clients/node/node_modules
	$(SETUP) compiler libclang server java
	PATH="$(VENV)/bin:$$PATH" cargo test --locked --test clients -- --skip maven

test-maven-clients:
	$(SETUP) compiler libclang server java
	mvn -q -f docs/clients/java dependency:build-classpath -Dmdep.outputFile=$(CURDIR)/target/classpath
	CLASSPATH="$$(cat target/classpath)" cargo test --locked --test clients maven

# BENCH=speed or BENCH=scale runs one of the two.
bench: $(LIBRARY)
	$(SETUP) server faketime
	cargo build --locked --release --example idle_module
	IDGEN_MODULE=$(LIBRARY) cargo bench --locked $(BENCH:%=--bench %)

lint: $(VENV) docs/clients/node/node_modules
	$(SETUP) compiler libclang java checkstyle shellcheck
	cargo fmt --check
	RUSTFLAGS='-D warnings' cargo check --locked --all-targets --test clients --target-dir target/check
	cargo clippy --locked --all-targets --test clients -- -D warnings
	shellcheck .ci/run $$(git ls-files '*.sh')
	$(VENV)/bin/ruff check --no-cache docs tests
	$(VENV)/bin/ruff format --no-cache --check $$(git ls-files '*.py')
	$(VENV)/bin/mypy --strict --allow-untyped-calls --cache-dir target/mypy docs/clients/python
	npm --prefix docs/clients/node run --silent lint
	checkstyle -c tests/clients/checkstyle.xml $$(git ls-files '*.java')

package: $(LIBRARY)
	rm -rf target/$(PACKAGE)
	mkdir target/$(PACKAGE)
	strip -o target/$(PACKAGE)/libidgen.so $(LIBRARY)
	cp README.md redis.conf.example target/$(PACKAGE)
	tar -c --exclude demo.sh --exclude node_modules --exclude __pycache__ docs | tar -x -C target/$(PACKAGE)
	objdump -p $(LIBRARY) | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1 \
		| sed 's/GLIBC_\(.*\)/libidgen.so needs glibc \1 or later./' | tee target/$(PACKAGE)/REQUIRES
	tar -czf target/$(PACKAGE).tar.gz --owner 0 --group 0 -C target $(PACKAGE)

install: $(LIBRARY)
	install -D -m 755 $(LIBRARY) "$(DESTDIR)$(PREFIX)/lib/redis/modules/libidgen.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/idgen" README.md redis.conf.example

$(VENV): tests/clients/requirements.txt
	python3 -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

docs/clients/node/node_modules: docs/clients/node/package-lock.json
	npm --prefix $(@D) ci --no-audit --no-fund
