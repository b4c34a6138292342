#!/bin/bash
# Builds BUILD/tracer-VERSION-linux-MACHINE.tar.gz, which runs from wherever it is unpacked.
# It has every library but glibc's own: users, groups and host names must be looked up in the way of
# the machine that it runs on.
# Usage: make-dist.sh BUILD VERSION
set -euo pipefail

build=${1:?"usage: make-dist.sh BUILD VERSION"}
tools=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/machine.sh
source "$tools/machine.sh"
name=tracer-${2:?"usage: make-dist.sh BUILD VERSION"}-linux-$machine
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/$name
licences=$root/share/doc/tracer/libraries
umask 022

"$tools/install.sh" "$build" "$root"
"${tool_prefix}strip" --strip-debug -o "$root/bin/tracer" "$build/tracer-relocatable"
listing=$("$tools/libraries.sh" all "$build/tracer" |
	grep -vE '/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv))\.so')
mapfile -t files <<< "$listing"
install -D -m 644 -t "$root/lib/tracer" "${files[@]}"

if command -v dpkg-query > /dev/null; then
	mkdir "$licences"
	for package in $("$tools/libraries.sh" packages "${files[@]}"); do
		dpkg-query -Wf '${Package}: from the source package ${source:Package} ${source:Version}\n' \
			"$package" >> "$licences/SOURCES"
		licence=$target_root/usr/share/doc/$package/copyright
		[[ ! -f $licence ]] || cp "$licence" "$licences/$package"
	done
	cp -rL "$target_root"/usr/share/common-licenses "$licences"
fi
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$build/$name.tar.gz" "$name"
glibc=$("${tool_prefix}objdump" -p "$root/bin/tracer" "$root"/lib/tracer/* |
	grep -oP 'GLIBC_\K[\d.]+' | sort -V | tail -n 1)
echo "wrote $build/$name.tar.gz, which needs glibc $glibc or later"
