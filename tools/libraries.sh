#!/bin/bash
# What tracer needs of the libraries that it was built against, one a line.
# Usage: libraries.sh later              the files that it loads only when it has use for them
#        libraries.sh all TRACER         those, the ones that it links, and all that they need
#        libraries.sh packages FILE...   the Debian packages that hold some files
set -euo pipefail
# shellcheck source=tools/machine.sh
source "$(dirname "$0")/machine.sh"

# No file lists these as needed: the agent's two, debuginfod's, and what a thread's exit can need.
loaded_later=(libmicrohttpd.so.12 libcurl-gnutls.so.4 libdebuginfod.so.1 libgcc_s.so.1)

locate() {
	local folder

	for folder in "$target_root"/{,usr/}{"lib/$machine-linux-gnu",lib64,lib}; do
		[[ -f $folder/$1 ]] && echo "$folder/$1" && return
	done
	echo "$1 is missing; run tools/install-packages.sh build" >&2
	return 1
}

later() {
	local name

	for name in "${loaded_later[@]}"; do
		locate "$name"
	done
}

needed_by() {
	"${tool_prefix}objdump" -p "$1" | awk '$1 == "NEEDED" && $2 !~ /^ld-linux/ { print $2 }'
}

# ldd would do, but it cannot run another machine's loader.
all() {
	local -A seen=()
	local names file i

	mapfile -t names < <(needed_by "$1" && printf '%s\n' "${loaded_later[@]}")
	for ((i = 0; i < ${#names[@]}; i++)); do
		[[ ! -v seen[${names[i]}] ]] || continue
		file=$(locate "${names[i]}")
		seen[${names[i]}]=$file
		mapfile -t -O ${#names[@]} names < <(needed_by "$file")
	done
	printf '%s\n' "$target_root$loader" "${seen[@]}" | sort
}

# dpkg may know a file under /lib or under /usr/lib.
packages() {
	local files=("${@#"$target_root"}")

	files=("${files[@]#/usr}")
	{ dpkg-query -S "${files[@]/#/*}" 2> /dev/null || true; } | grep -v '^diversion' |
		cut -d : -f 1 | sort -u
}

"${@:?"say later, all or packages"}"
