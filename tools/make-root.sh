#!/bin/bash
# Fills a folder with all that tracer needs to run, from the files that it was built against.
# Usage: make-root.sh TRACER FOLDER
set -euo pipefail

tracer=${1:?"usage: make-root.sh TRACER FOLDER"}
root=${2:?"usage: make-root.sh TRACER FOLDER"}
top=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tools/machine.sh
source "$top/tools/machine.sh"
umask 022

add() {
	install -D -m "$1" "$2" "$root${3:-${2#"$target_root"}}"
}

listing=$("$top/tools/libraries.sh" all "$tracer")
mapfile -t files <<< "$listing"
for file in "${files[@]}"; do
	add 755 "$file"
done

add 755 "$tracer" /usr/bin/tracer
"${tool_prefix}strip" --strip-debug "$root/usr/bin/tracer"
add 644 "$target_root"/etc/ssl/certs/ca-certificates.crt
# What glibc loads for the widths of characters, and to read UTF-16.
add 644 "$target_root"/usr/lib/locale/C.utf8/LC_CTYPE
gconv=$(dirname "$(realpath "$(grep -m 1 '/libc\.so' <<< "$listing")")")/gconv
add 755 "$gconv/UTF-16.so"
add 644 "$gconv/gconv-modules"
# For tracer top. It takes any other terminal for an xterm.
for name in xterm xterm-256color screen tmux-256color linux; do
	add 644 "$(infocmp "$name" | grep -oP -m 1 'from file: \K.*')" "/usr/share/terminfo/${name:0:1}/$name"
done
add 644 "$top/LICENSE" /usr/share/doc/tracer/copyright
mkdir -p "$root"/{proc,sys,dev,tmp,usr/share/doc}
chmod 1777 "$root/tmp"
echo 'root:x:0:0:root:/:' > "$root/etc/passwd"
echo 'root:x:0:' > "$root/etc/group"
echo 'hosts: files dns' > "$root/etc/nsswitch.conf"

# The libraries' licences, and their versions where scanners of images look for them.
command -v dpkg-query > /dev/null || exit 0
mkdir -p "$root/var/lib/dpkg/status.d"
add 644 "$target_root"/usr/lib/os-release /etc/os-release
for package in $("$top/tools/libraries.sh" packages "${files[@]}"); do
	dpkg-query -s "$package" > "$root/var/lib/dpkg/status.d/$package"
	licence=$target_root/usr/share/doc/$package/copyright
	[[ ! -f $licence ]] || add 644 "$licence"
done
