#!/bin/bash
# Unpacks groups of Debian's arm64 packages into build/arm64/root, against which `make ARCH=arm64`
# builds, and in which an arm64 guest runs. It runs none of their code and needs no privilege. apt
# gets lists of its own, so the machine needs no foreign architecture.
# Usage: arm64-root.sh GROUP...
set -euo pipefail

tools=$(cd "$(dirname "$0")" && pwd)
home=$(dirname "$tools")/build/arm64
root=$home/root
state=$home/apt
database=$root/var/lib/dpkg
declare -A groups=(
	[build]="$("$tools/install-packages.sh" --libraries aarch64) libcmocka-dev ca-certificates
		libc-bin ncurses-base base-files"
	[guest]="base-passwd bash dash busybox-static coreutils findutils grep sed mawk util-linux mount
		procps python3 python3-pytest gcc binutils systemtap-sdt-dev"
	[test]="g++ gdb clang lld mold musl-tools golang-go rustc perl sqlite3 xz-utils strace make curl tar gzip
		python3-dev python3-gevent python3-aiohttp python3-flask python3-waitress ruby php8.2-cli
		php8.2-opcache nodejs default-jdk-headless libjemalloc-dev libgoogle-perftools-dev
		libmimalloc-dev libc6-dbg libjetty9-java node-express node-typescript python3-gunicorn
		golang-github-containers-common crun bpftrace erlang-base"
)
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
	-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o "Dir::Cache::Archives=$state/archives"
	-o Dir::State::Status=/dev/null -o Debug::NoLocking=true)

# The packaging scripts ask dpkg about these files, so it gets a database with their paths here.
unpack() {
	local package=$1 stamp=$state/unpacked/${1##*/} name file

	[[ ! -e $stamp ]] || return 0
	name=$(dpkg-deb -f "$package" Package)
	dpkg-deb --fsys-tarfile "$package" | tar -xv -C "$root" --keep-directory-symlink |
		sed -nE "s#^\./(usr/)?(.*[^/])\$#$root/usr/\2#p" > "$database/info/$name.list"
	rm -rf "$state/control"
	dpkg-deb -e "$package" "$state/control"
	for file in shlibs symbols; do
		[[ ! -f $state/control/$file ]] || cp "$state/control/$file" "$database/info/$name.$file"
	done
	{
		dpkg-deb -f "$package" Package Source Version Architecture Maintainer Description
		printf 'Status: install ok installed\n\n'
	} > "$database/info/$name.status"
	touch "$stamp"
}

link_if_there() {
	[[ ! -e $root$1 ]] || ln -sfnr "$root$1" "$root$2"
}

# What the packages' own scripts would have done, as far as we need it.
configure() {
	local file

	# Otherwise the linker would follow them out of the root.
	find "$root" -type l -lname '/*' -printf '%p\t%l\n' | while IFS=$'\t' read -r file target; do
		ln -sfnr "$root$target" "$file"
	done
	link_if_there /usr/share/base-passwd/passwd.master /etc/passwd
	link_if_there /usr/share/base-passwd/group.master /etc/group
	link_if_there /usr/bin/mawk /usr/bin/awk
	link_if_there /usr/bin/gcc /usr/bin/cc
	link_if_there /usr/bin/php8.2 /usr/bin/php
	for file in java javac jstack jcmd; do
		link_if_there "/usr/lib/jvm/default-java/bin/$file" "/usr/bin/$file"
	done
	cat "$database"/info/*.status > "$database/status"
	echo '127.0.0.1 localhost' > "$root/etc/hosts"
	cat "$root"/usr/share/ca-certificates/mozilla/*.crt > "$root/etc/ssl/certs/ca-certificates.crt"
	# The guest cannot write, and would compile each module again and again. Bytecode is portable.
	[[ ! -e $root/usr/bin/python3 ]] ||
		/usr/bin/python3 -m compileall -qq -s "$root" -p / "$root"/usr/lib/python3* || true
}

# Each group's stamp holds its packages' names, so that a changed group is unpacked again.
wanted=()
for group in build "$@"; do
	[[ $(cat "$state/$group" 2> /dev/null) == "${groups[$group]?"no such group; use: ${!groups[*]}"}" ]] ||
		wanted+=("$group")
done
((${#wanted[@]})) || exit 0

echo "Unpacking Debian's arm64 packages for: ${wanted[*]}"
mkdir -p "$state"/{lists/partial,archives/partial,unpacked} "$root"/{usr/{bin,sbin,lib},proc,sys,dev,tmp,run} \
	"$database"/{info,updates}
for folder in bin sbin lib; do
	ln -sfn "usr/$folder" "$root/$folder"
done
"${apt[@]}" update
for group in "${wanted[@]}"; do
	read -rd '' -a packages <<< "${groups[$group]}" || true
	"${apt[@]}" install --download-only --no-install-recommends "${packages[@]}"
done
for package in "$state"/archives/*.deb; do
	unpack "$package"
done
configure
for group in "${wanted[@]}"; do
	echo "${groups[$group]}" > "$state/$group"
done
