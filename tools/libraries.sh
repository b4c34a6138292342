#!/bin/bash
# What tracer needs of this machine's libraries, one a line.
# Usage: libraries.sh later              the files that it loads only when it has use for them
#        libraries.sh all TRACER         those, the ones that it links, and all that they need
#        libraries.sh packages FILE...   the Debian packages that hold some files
set -euo pipefail

# ldd does not show these: the agent's two, debuginfod's, and what a thread's exit can need.
loaded_later=(libmicrohttpd.so.12 libcurl-gnutls.so.4 libdebuginfod.so.1 libgcc_s.so.1)

later() {
	local name

	for name in "${loaded_later[@]}"; do
		/sbin/ldconfig -p | awk -v name="$name" '$1 == name && /x86-64/ && !n++ { print $NF }
			END { exit !n }' && continue
		echo "$name is missing; run tools/install-packages.sh build" >&2
		return 1
	done
}

all() {
	local listing files

	listing=$(later)
	mapfile -t files <<< "$listing"
	{ echo "$listing" && ldd "$1" "${files[@]}"; } | grep -v ':$' | grep -oE '/[^ ]+' | sort -u
}

# dpkg may know a file under /lib or under /usr/lib.
packages() {
	local files=("${@#/usr}")

	{ dpkg-query -S "${files[@]/#/*}" 2> /dev/null || true; } | grep -v '^diversion' |
		cut -d : -f 1 | sort -u
}

"${@:?"say later, all or packages"}"
