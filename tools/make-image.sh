#!/bin/bash
# Packs tracer, the libraries that it loads and the root certificates into an OCI image.
# The archive suits podman load, docker load, ctr images import and skopeo.
# Usage: make-image.sh TRACER OUTPUT.tar [VERSION]
set -euo pipefail

tracer=${1:?"usage: make-image.sh TRACER OUTPUT.tar [VERSION]"}
output=${2:?"usage: make-image.sh TRACER OUTPUT.tar [VERSION]"}
version=${3:-$("$tracer" --version | cut -d ' ' -f 2)}
top=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tools/machine.sh
source "$top/tools/machine.sh"
name=localhost/tracer:$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
blobs=$work/image/blobs/sha256

"$top/tools/make-root.sh" "$tracer" "$root"

# The same files give the same bytes.
pack() {
	tar --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" --owner=0 --group=0 --numeric-owner -c "$@"
}

# Stores standard input, and prints its descriptor's members.
add_blob() {
	local digest

	cat > "$work/blob"
	digest=$(sha256sum < "$work/blob" | cut -d ' ' -f 1)
	mv "$work/blob" "$blobs/$digest"
	printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' \
		"$1" "$digest" "$(stat -c %s "$blobs/$digest")"
}

path_of() {
	echo "blobs/sha256/$(grep -oE '[0-9a-f]{64}' <<< "$1")"
}

mkdir -p "$blobs"
pack -C "$root" -f "$work/layer.tar" .
layer=$(gzip -n < "$work/layer.tar" | add_blob layer.v1.tar+gzip)
config=$(add_blob config.v1+json << EOF
{"architecture":"$debian_arch","os":"linux",
 "config":{"Entrypoint":["/usr/bin/tracer"],"Cmd":["agent"],"Env":["PATH=/usr/bin"],
  "ExposedPorts":{"9477/tcp":{}},
  "Labels":{"org.opencontainers.image.title":"tracer","org.opencontainers.image.version":"$version"}},
 "rootfs":{"type":"layers","diff_ids":["sha256:$(sha256sum < "$work/layer.tar" | cut -d ' ' -f 1)"]}}
EOF
)
manifest=$(add_blob manifest.v1+json << EOF
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json",
 "config":{$config},"layers":[{$layer}]}
EOF
)
cd "$work/image"
echo '{"imageLayoutVersion":"1.0.0"}' > oci-layout
cat > index.json << EOF
{"schemaVersion":2,"manifests":[{$manifest,
 "annotations":{"org.opencontainers.image.ref.name":"$name","io.containerd.image.name":"$name"}}]}
EOF
# Docker before 25 reads only this.
cat > manifest.json << EOF
[{"Config":"$(path_of "$config")","RepoTags":["$name"],"Layers":["$(path_of "$layer")"]}]
EOF
cd - > /dev/null
pack -C "$work/image" -f "$output" blobs index.json manifest.json oci-layout
echo "$output holds $name, in $(($(stat -c %s "$output") / 100000)) MB" | sed -E 's/(.) MB$/.\1 MB/'
