#!/bin/sh
# Packs a static trimtabd into an OCI archive, with umoci and no container engine.
# usage: image.sh PROGRAM ARCHIVE
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
image=$work/layout:$("$1" --version | cut -d ' ' -f 2)

install -D -m 755 "$1" "$work/root/trimtabd"
# For a Prometheus server with a public certificate.
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$work/root/etc/ssl/certs/ca-certificates.crt"
chmod -R a+rX "$work/root"

umoci init --layout "$work/layout"
umoci new --image "$image"
umoci insert --rootless --image "$image" "$work/root" /
umoci config --image "$image" --config.user 65532:65532 --config.entrypoint /trimtabd \
    --config.cmd run --config.cmd --kubernetes
umoci gc --layout "$work/layout"
tar -C "$work/layout" -cf "$2" .
