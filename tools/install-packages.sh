#!/bin/bash
# Installs the Debian packages that are missing for some groups, which are named below.
# Usage: install-packages.sh GROUP...
#        install-packages.sh --libraries MACHINE    lists what a build for x86_64 or aarch64 links
set -euo pipefail

libraries="libc6-dev libbpf-dev libelf-dev libdw-dev zlib1g-dev libzstd-dev libcjson-dev libiberty-dev
	uthash-dev liblzma-dev libdeflate-dev libdebuginfod-dev libncurses-dev libmicrohttpd-dev
	libcurl4-gnutls-dev libprotobuf-c-dev"
declare -A decoders=([x86_64]="libzydis-dev libzycore-dev" [aarch64]=libcapstone-dev)
if [[ ${1:-} == --libraries ]]; then
	echo "$libraries ${decoders[$2]}"
	exit
fi

declare -A groups=(
	[build]="gcc make clang bpftool python3 dpkg-dev protobuf-c-compiler $libraries
		${decoders[$(uname -m)]:-}"
	[cross]="gcc-aarch64-linux-gnu qemu-system-arm cpio kmod"
	[test]="libcmocka-dev zsh bash-completion mandoc curl iproute2
		python3-pytest g++ binutils gdb lld mold musl-tools rustc golang-go nodejs
		perl sqlite3 xz-utils openssl util-linux tmux qemu-system-x86 busybox-static cpio kmod
		libclang-rt-dev systemtap-sdt-dev bpftrace postgresql mpich libmpich-dev openmpi-bin libfabric-bin
		protobuf-compiler linux-perf slurmd slurmctld slurm-client strace llvm dwz libc6-dbg debuginfod
		default-jdk-headless erlang-base chromium chromium-driver python3-selenium ruby ruby-sidekiq
		python3-dev python3-flask python3-waitress python3-gevent python3-gunicorn python3-aiohttp python3-yaml
		php8.2-cli php8.2-fpm php8.2-opcache libapache2-mod-php8.2 nginx-light php-twig
		php-symfony-http-kernel php-symfony-routing php-symfony-polyfill-php80 lua5.4
		libjetty9-java node-express node-typescript node-acorn node-cjs-module-lexer node-undici
		libc-ares2 libuv1 libjemalloc-dev libgoogle-perftools-dev libmimalloc-dev heaptrack
		redis-server prometheus crun podman golang-github-containers-common"
	[toolchains]="clang-14 clang-19 debootstrap git"
	[bench]="time bpfcc-tools linux-headers-amd64 linux-perf"
	[lint]="clang-format clang-tidy flake8 mypy shellcheck eslint"
)
# Often installed by other means.
declare -A programs=([rustc]=rustc [nodejs]=node [golang-go]=go [default-jdk-headless]=javac)

missing=()
for group in "$@"; do
	for package in ${groups[$group]?"no such group; use some of: ${!groups[*]}"}; do
		if [[ -v programs[$package] ]] && command -v "${programs[$package]}" > /dev/null; then
			continue
		fi
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] ||
			missing+=("$package")
	done
done
((${#missing[@]})) || exit 0

if ! command -v apt-get > /dev/null; then
	echo "This is not Debian. Install the equivalents of: ${missing[*]}" >&2
	exit 0
fi
if ((EUID != 0)); then
	echo "Run this with sudo, to install: ${missing[*]}" >&2
	exit 1
fi
echo "Installing ${missing[*]}"
apt-get update -qq || echo "Going on with the package lists that could be read." >&2
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
