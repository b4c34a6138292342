#!/bin/bash
# Builds a fresh clone with other toolchains, warnings as errors, and runs the unit tests. Then it
# installs the result, deletes the clone, and runs the demo and the tests of the BPF programs.
# Usage: test-builds.sh [CC,CLANG | debian13]...
set -euo pipefail

top=$(cd "$(dirname "$0")/.." && pwd)
# A guest has a /tmp of its own.
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
root=$top/build/debian13
# They run every BPF program, and need little besides a compiler. "unclaimed" needs a build folder.
core_tests=(tests/e2e/test_{programs,cli,unwind,usdt,func,syscalls,dump,crash}.py)
pytest=("${PYTHON:-/usr/bin/python3}" -m pytest --tb=short -m kernel -k 'not(unclaimed)')
unset MAKEFLAGS MAKELEVEL
cd "$top"

test_programs() {
	rm -rf "$work/tracer"
	tools/demo.sh "$1" | grep '^Health'
	TRACER=$1 "${pytest[@]}" "${core_tests[@]}"
	# The oldest verifier follows a new compiler least well.
	tools/vm-run.sh 6.1 env TRACER="$1" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "${pytest[@]}" \
		--assert=plain "${core_tests[0]}"
}

build_here() {
	make -s -C "$work/tracer" -j"$(nproc)" CC="$1" CLANG="$2" WERROR=1 PREFIX="$work/installed" \
		test-unit install > /dev/null
	test_programs "$work/installed/bin/tracer"
}

# The mounts vanish with their namespace.
in_root() {
	# shellcheck disable=SC2016
	unshare --mount bash -ec 'for each in proc sys dev; do mount --rbind /$each "$0/$each"; done
		mount --bind "$1" "$0/mnt"
		exec chroot "$0" env PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 bash -ec "cd /mnt/tracer; $2"' \
		"$root" "$work" "$1"
}

# Its package is tried there. The tarball that was built here must run there too.
build_in_debian_13() {
	if [[ ! -d $root ]]; then
		rm -rf "$root.partial" && mkdir -p "$root.partial"
		unshare --mount debootstrap --variant=minbase trixie "$root.partial" > /dev/null
		mv "$root.partial" "$root"
	fi
	make -s dist
	tar -C "$work" --strip-components=1 --one-top-level=from-here -xf "$top"/build/tracer-*.tar.gz
	in_root "tools/install-packages.sh build > /dev/null
		apt-get install -y -qq --no-install-recommends libcmocka-dev python3-pytest g++ \
			systemtap-sdt-dev musl-tools > /dev/null
		make -s -j$(nproc) WERROR=1 test-unit deb > /dev/null
		apt-get install -y -qq --reinstall ./build/*.deb > /dev/null
		for tracer in /usr/bin/tracer ../from-here/bin/tracer; do
			tools/demo.sh \$tracer | grep ^Health
		done
		TRACER=/usr/bin/tracer ${pytest[*]@Q} ${core_tests[*]}"
}

(($#)) || set -- gcc,clang-19 clang-14,clang-14 clang-19,clang-19 debian13
for toolchain; do
	echo "== $toolchain"
	rm -rf "$work/tracer"
	git clone -q "$top" "$work/tracer"
	if [[ $toolchain == debian13 ]]; then
		build_in_debian_13
	else
		build_here "${toolchain%,*}" "${toolchain#*,}"
	fi
done
