# shellcheck shell=bash disable=SC2034
# Sourced by the packaging scripts. It describes the machine that tracer was built for, from what the
# Makefile exports. Unless that is another than this one, target_root and tool_prefix are empty.
machine=${ARCH_NAME:-$(uname -m)}
target_root=${TARGET_ROOT:-}
tool_prefix=${TOOL_PREFIX:-}
case $machine in
x86_64) debian_arch=amd64 loader=/lib64/ld-linux-x86-64.so.2 ;;
aarch64) debian_arch=arm64 loader=/lib/ld-linux-aarch64.so.1 ;;
esac
[[ -z $target_root ]] || export DPKG_ADMINDIR=$target_root/var/lib/dpkg
