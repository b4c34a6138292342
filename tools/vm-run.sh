#!/bin/bash
# Boots a Debian kernel in QEMU, runs a command in it as root, and exits with its status.
# The guest sees this machine's files read-only, has a /tmp of its own, and has no network.
# Usage: vm-run.sh SERIES COMMAND...      for example: vm-run.sh 6.1 build/tracer doctor
set -euo pipefail

series=${1:?"usage: vm-run.sh SERIES COMMAND..."}
shift
top=$(cd "$(dirname "$0")/.." && pwd)
kernel=$top/build/vm/$series
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fetch_kernel() {
	local pattern="^linux-image-${series//./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-amd64-unsigned"
	local package

	for _ in first after-update; do
		package=$(apt-cache pkgnames linux-image- | grep -E "$pattern" | sort -V | tail -n 1) || true
		if [[ $package ]] && (cd "$work" && apt-get download -qq "$package" 2> /dev/null); then
			dpkg-deb -x "$work"/*.deb "$work/kernel"
			return
		fi
		apt-get update -qq || true
	done
	echo "Debian offers no Linux $series here; see: apt-cache pkgnames linux-image-" >&2
	exit 1
}

# Keeps the kernel and the modules that mounting over 9p needs, in the order of loading.
prepare_kernel() {
	local release order=10

	fetch_kernel
	[[ -d $work/kernel/lib ]] || ln -s usr/lib "$work/kernel/lib"
	release=$(ls "$work/kernel/lib/modules")
	/sbin/depmod -b "$work/kernel" "$release"
	mkdir -p "$kernel/modules"
	/sbin/modprobe -d "$work/kernel" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' > "$work/modules"
	while read -r module; do
		order=$((order + 1))
		xz -dcf "$module" > "$kernel/modules/$order.ko"
	done < "$work/modules"
	cp "$work/kernel/boot/vmlinuz-$release" "$kernel/vmlinuz"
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
timeout "${VM_TIMEOUT:-900}" qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2G -nic none \
	-display none -serial stdio -no-reboot -kernel "$kernel/vmlinuz" -initrd "$work/initrd.cpio" \
	-append "console=ttyS0 quiet loglevel=3 panic=-1 oops=panic preempt=full" \
	-virtfs "local,path=/,mount_tag=root,readonly=on,$share" \
	-virtfs "local,path=$top,mount_tag=top,readonly=on,$share" \
	-virtfs "local,path=$work/share,mount_tag=share,$share" < /dev/null |
	stdbuf -o0 tr -d '\r'

if [[ ! -s $work/share/status ]]; then
	echo "The guest stopped before the command ended." >&2
	exit 1
fi
exit "$(cat "$work/share/status")"
