#!/usr/bin/env bash
# `make package`: a tarball and a .deb for each processor, and their checksums. The argument is the version.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
glibc=2.28
declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)

# Zig has the headers and stubs of old releases of glibc, for both processors. If Zig runs in a directory above its
# own, it reports their paths as relative paths, which the build scripts cannot follow. So the build runs in packaging/.
(cd packaging && CARGO_PROFILE_RELEASE_STRIP=symbols cargo zigbuild --locked --release --workspace \
    --target x86_64-unknown-linux-gnu.$glibc --target aarch64-unknown-linux-gnu.$glibc)

files=()
for arch in x86_64 aarch64; do
    name=idgen-$version-linux-$arch
    tree=target/$name
    rm -rf "$tree" "$tree.deb"
    install -D -m 755 "target/$arch-unknown-linux-gnu/release/libidgen.so" "$tree/libidgen.so"
    install -m 755 "target/$arch-unknown-linux-gnu/release/idgen-cli" "$tree"
    cp README.md CHANGELOG.md CONTRIBUTING.md redis.conf.example "$tree"
    tar -c --exclude-from .gitignore --exclude types docs clients packaging/{containers,monitoring} |
        tar -x -C "$tree"
    echo "libidgen.so and idgen-cli need glibc $glibc or later." >"$tree/REQUIRES"
    tar -czf "$tree.tar.gz" --owner 0 --group 0 -C target "$name"

    # Debian's systemd unit runs code only from /usr/lib.
    install -D -m 755 "$tree/libidgen.so" "$tree.deb/usr/lib/redis/modules/libidgen.so"
    install -D -m 755 "$tree/idgen-cli" "$tree.deb/usr/bin/idgen-cli"
    mkdir -p "$tree.deb"/{DEBIAN,usr/share/doc/idgen}
    cp -r "$tree"/{README.md,CHANGELOG.md,CONTRIBUTING.md,docs,clients,packaging} "$tree.deb/usr/share/doc/idgen"
    sed 's|^loadmodule /usr/local|loadmodule /usr|' redis.conf.example >"$tree.deb/usr/share/doc/idgen/redis.conf.example"
    sed "s/@VERSION@/$version/; s/@ARCH@/${debian_name[$arch]}/; s/@GLIBC@/$glibc/" packaging/control >"$tree.deb/DEBIAN/control"
    deb=idgen_${version}_${debian_name[$arch]}.deb
    dpkg-deb --root-owner-group --build "$tree.deb" "target/$deb" >/dev/null
    rm -r "$tree.deb"
    files+=("$name.tar.gz" "$deb")
done
(cd target && sha256sum "${files[@]}" | tee SHA256SUMS)
