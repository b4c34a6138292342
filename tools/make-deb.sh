#!/bin/bash
# Builds BUILD/tracer_VERSION_ARCH.deb, for the release of Debian or Ubuntu that it runs on.
# DEBFULLNAME and DEBEMAIL name its maintainer.
# Usage: make-deb.sh BUILD VERSION
set -euo pipefail

build=$(realpath "${1:?"usage: make-deb.sh BUILD VERSION"}")
version=${2:?"usage: make-deb.sh BUILD VERSION"}
tools=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tools/machine.sh
source "$tools/machine.sh"
output=$build/tracer_${version}_$debian_arch.deb
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

"$tools/install.sh" "$build" "$work/root/usr"
cd "$work"
"${tool_prefix}strip" --strip-debug root/usr/bin/tracer
gzip -9n root/usr/share/man/man1/tracer.1
mv root/usr/share/zsh/{site-functions,vendor-completions}
mv root/usr/share/doc/tracer/{LICENSE,copyright}

# dpkg-shlibdeps insists on the outline of a source package.
mkdir debian root/DEBIAN
touch debian/control
linked=$(DEB_HOST_ARCH=$debian_arch dpkg-shlibdeps ${target_root:+"-l$target_root/usr/lib/$machine-linux-gnu"} \
	-O root/usr/bin/tracer)
listing=$("$tools/libraries.sh" later)
mapfile -t later <<< "$listing"
cat > root/DEBIAN/control << CONTROL
Package: tracer
Version: $version
Architecture: $debian_arch
Maintainer: ${DEBFULLNAME:-The tracer authors} <${DEBEMAIL:-tracer@packages.invalid}>
Installed-Size: $(du -sk --apparent-size root/usr | cut -f 1)
Depends: ${linked#*=}
Recommends: $("$tools/libraries.sh" packages "${later[@]}" | sed 's/$/, /' | tr -d '\n')ca-certificates
Section: devel
Priority: optional
Description: profiler and tracer for programs as they ship, built on eBPF
 It says where a process's time goes, which values pass through its probes and
 functions, what its threads wait for, and why it died. It never restarts,
 signals or stops its target.
CONTROL
(cd root && find usr -type f -print0 | sort -z | xargs -0 md5sum > DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build root "$output" > /dev/null
echo "wrote $output"
