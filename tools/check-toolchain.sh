#!/bin/bash
# Names what the build lacks, before a compiler does so less clearly.
# Usage: check-toolchain.sh CC CLANG BPFTOOL [HEADER...]
set -u

missing=()
for tool in "${@:1:3}" protoc-c; do
	command -v "${tool%% *}" > /dev/null || missing+=("$tool")
done
for header in bpf/libbpf.h gelf.h dwarf.h zlib.h zstd.h cjson/cJSON.h libiberty/demangle.h \
	protobuf-c/protobuf-c.h "${@:4}" uthash.h lzma.h libdeflate.h elfutils/debuginfod.h \
	curses.h microhttpd.h curl/curl.h; do
	$1 -E -include "$header" - < /dev/null &> /dev/null || missing+=("$header")
done
if ((${#missing[@]})); then
	echo "Cannot build without: ${missing[*]}" >&2
	echo "On Debian, run: sudo tools/install-packages.sh build" >&2
	exit 1
fi
