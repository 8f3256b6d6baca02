# From the top of the repository: docker build -f packaging/containers/Dockerfile -t idgen .
FROM rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev
WORKDIR /idgen
COPY . .
RUN cargo build --locked --release --workspace && strip target/release/libidgen.so target/release/idgen-cli

# The newest Redis that idgen is tested on. The tag redis:8 moves on to versions that are not tested.
FROM redis:8.8.0
# The system's certificates, for a database that is reached over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# The image's entry point loads every library in this directory. A loadmodule line would load it a
# second time, which aborts the start.
COPY --from=build /idgen/target/release/libidgen.so /usr/local/lib/redis/modules/
COPY --from=build /idgen/target/release/idgen-cli /usr/local/bin/
COPY packaging/containers/entrypoint.sh /usr/local/bin/idgen-entrypoint.sh
ENTRYPOINT ["idgen-entrypoint.sh"]
CMD ["redis-server"]
