#!/bin/bash
# Builds BUILD/tracer-VERSION-linux-x86_64.tar.gz, which runs from wherever it is unpacked.
# It has every library but glibc's own: users, groups and host names must be looked up in the way of
# the machine that it runs on.
# Usage: make-dist.sh BUILD VERSION
set -euo pipefail

build=${1:?"usage: make-dist.sh BUILD VERSION"}
name=tracer-${2:?"usage: make-dist.sh BUILD VERSION"}-linux-x86_64
tools=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/$name
licences=$root/share/doc/tracer/libraries
umask 022

"$tools/install.sh" "$build" "$root"
strip --strip-debug -o "$root/bin/tracer" "$build/tracer-relocatable"
listing=$("$tools/libraries.sh" all "$build/tracer" |
	grep -vE '/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv))\.so')
mapfile -t files <<< "$listing"
install -D -m 644 -t "$root/lib/tracer" "${files[@]}"

if command -v dpkg-query > /dev/null; then
	mkdir "$licences"
	for package in $("$tools/libraries.sh" packages "${files[@]}"); do
		dpkg-query -Wf '${Package}: from the source package ${source:Package} ${source:Version}\n' \
			"$package" >> "$licences/SOURCES"
		[[ ! -f /usr/share/doc/$package/copyright ]] ||
			cp "/usr/share/doc/$package/copyright" "$licences/$package"
	done
	cp -rL /usr/share/common-licenses "$licences"
fi
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$build/$name.tar.gz" "$name"
glibc=$(objdump -p "$root/bin/tracer" "$root"/lib/tracer/* | grep -oP 'GLIBC_\K[\d.]+' | sort -V |
	tail -n 1)
echo "wrote $build/$name.tar.gz, which needs glibc $glibc or later"
