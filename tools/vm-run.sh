#!/bin/bash
# Boots a Debian kernel in QEMU, runs a command in it as root, and exits with its status.
# The guest sees this machine's files read-only, has a /tmp of its own, and has no network.
# Usage: vm-run.sh SERIES COMMAND...      for example: vm-run.sh 6.1 build/tracer doctor
# VM_MODULES lists further kernel modules to load.
set -euo pipefail

series=${1:?"usage: vm-run.sh SERIES COMMAND..."}
shift
top=$(cd "$(dirname "$0")/.." && pwd)
read -ra modules <<< "${VM_MODULES:-}"
kernel=$top/build/vm/$series${modules[*]:+-$(IFS=-; echo "${modules[*]}")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Unpacks a kernel that apt knows, with those options. Newer ones come in several packages.
unpack_kernel() {
	local pattern="^linux-(image|modules)-${series//./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-amd64$"
	local names release packages package

	names=$(apt-cache "$@" pkgnames linux-) || return
	release=$(grep -E "$pattern" <<< "$names" | cut -d - -f 3- | sort -V | tail -n 1) || return
	packages=("linux-image-$release")
	if grep -qxF "linux-modules-$release" <<< "$names"; then
		packages=(linux-{base,binary-unsigned,modules}-"$release")
	fi
	(cd "$work" && apt-get "$@" download -qq "${packages[@]}" 2> /dev/null) || return
	for package in "$work"/*.deb; do
		dpkg-deb -x "$package" "$work/kernel" || return
	done
}

# Newer kernels are in the next Debian's backports, whose lists stay apart from the machine's own.
unpack_backport() {
	local mirror options=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/lists")

	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie-backports main" \
		> "$work/sources.list"
	mkdir -p "$work/lists/partial"
	apt-get "${options[@]}" update -qq 2> /dev/null && unpack_kernel "${options[@]}"
}

fetch_kernel() {
	unpack_kernel && return
	apt-get update -qq || true
	unpack_kernel || unpack_backport || {
		echo "Debian offers no Linux $series here; see: apt-cache pkgnames linux-image-" >&2
		exit 1
	}
}

# Keeps the kernel and the modules that mounting over 9p needs, in the order of loading.
prepare_kernel() {
	local release order=10

	fetch_kernel
	[[ -d $work/kernel/lib ]] || ln -s usr/lib "$work/kernel/lib"
	release=$(ls "$work/kernel/lib/modules")
	/sbin/depmod -b "$work/kernel" "$release"
	mkdir -p "$kernel/modules"
	/sbin/modprobe -d "$work/kernel" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p \
		"${modules[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' > "$work/modules"
	while read -r module; do
		order=$((order + 1))
		xz -dcf "$module" > "$kernel/modules/$order.ko"
	done < "$work/modules"
	cp "$(find "$work/kernel" -type f -name 'vmlinuz*' -print -quit)" "$kernel/vmlinuz"
}

[[ -f $kernel/vmlinuz ]] || prepare_kernel

mkdir -p "$work"/initrd/{bin,root} "$work/share"
cp /bin/busybox "$work/initrd/bin/"
cp -r "$kernel/modules" "$work/initrd/"
cat > "$work/initrd/init" << 'EOF'
#!/bin/busybox sh
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "ro,cache=loose,$options" root /root
mount -t proc proc /root/proc
mount -t sysfs sys /root/sys
mount -t cgroup2 cgroup /root/sys/fs/cgroup
mount -t devtmpfs dev /root/dev
mount -t tmpfs tmp /root/tmp
mount -t tmpfs run /root/run
mkdir /root/run/share
mount -t 9p -o "$options" share /root/run/share
top=$(cat /root/run/share/top)
mkdir -p "/root$top"
mount -t 9p -o "ro,cache=loose,$options" top "/root$top"
ln -s /proc/self/fd /root/dev/fd
ip link set lo up
exec switch_root /root /bin/bash -c \
	'bash /run/share/command; echo $? > /run/share/status; sync; exec /bin/busybox poweroff -f'
EOF
chmod +x "$work/initrd/init"
(cd "$work/initrd" && find . | cpio --quiet -o -H newc) > "$work/initrd.cpio"
echo "$top" > "$work/share/top"
{
	echo 'export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp TRACER_IN_VM=1'
	printf 'cd %q && %s 2>&1 < /dev/null | cat\n' "$top" "$(printf '%q ' "$@")"
	echo "exit \${PIPESTATUS[0]}"
} > "$work/share/command"

share=security_model=none,multidevs=remap
timeout "${VM_TIMEOUT:-1800}" qemu-system-x86_64 -accel tcg -cpu max,la57=off -smp 2 -m 2G -nic none \
	-display none -serial stdio -no-reboot -kernel "$kernel/vmlinuz" -initrd "$work/initrd.cpio" \
	-append "console=ttyS0 quiet loglevel=3 panic=-1 oops=panic preempt=full mitigations=off no_timer_check" \
	-virtfs "local,path=/,mount_tag=root,readonly=on,$share" \
	-virtfs "local,path=$top,mount_tag=top,readonly=on,$share" \
	-virtfs "local,path=$work/share,mount_tag=share,$share" < /dev/null |
	stdbuf -o0 tr -d '\r'

if [[ ! -s $work/share/status ]]; then
	echo "The guest stopped before the command ended." >&2
	exit 1
fi
exit "$(cat "$work/share/status")"
