#!/bin/bash
# Boots a Debian kernel in QEMU, runs a command in it as root, and exits with its status.
# An x86-64 guest sees this machine's files read-only. An arm64 guest sees the checkout so, inside
# Debian's arm64 packages. Each has a /tmp of its own, and has no network.
# Usage: vm-run.sh SERIES COMMAND...      for example: vm-run.sh 6.1 build/tracer doctor
# SERIES may also be such as arm64-6.1, or arm64-6.12-16k for pages of 16 KiB.
# VM_MODULES lists further kernel modules to load, and VM_PACKAGES the groups of arm64-root.sh.
set -euo pipefail

series=${1:?"usage: vm-run.sh SERIES COMMAND..."}
shift
top=$(cd "$(dirname "$0")/.." && pwd)
read -ra modules <<< "${VM_MODULES:-}"
kernel=$top/build/vm/$series${modules[*]:+-$(IFS=-; echo "${modules[*]}")}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ $series =~ ^arm64-([0-9.]+)(-16k)?$ ]]; then
	version=${BASH_REMATCH[1]} flavour=arm64${BASH_REMATCH[2]} root=$top/build/arm64/root
	apt_options=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Status=/dev/null
		-o "Dir::State::Lists=$top/build/arm64/apt/lists" -o "Dir::Cache=$work")
	# The processor signs pointers, with QEMU's own algorithm, which is far quicker than Arm's.
	qemu=(qemu-system-aarch64 -M virt -cpu "max,pauth-impdef=on,sve=off,sme=off") console=ttyAMA0
	command -v "${qemu[0]}" > /dev/null || "$top/tools/install-packages.sh" cross
	read -ra groups <<< "${VM_PACKAGES:-guest test}"
	"$top/tools/arm64-root.sh" "${groups[@]}"
	# The guest compiles the programs that tests trace, and keeps them here for the next guest.
	kept=$top/build/arm64/targets
	mkdir -p "$root$top" "$kept"
	qemu+=(-virtfs "local,path=$kept,mount_tag=targets,security_model=none")
else
	version=$series flavour=amd64 root='' apt_options=()
	qemu=(qemu-system-x86_64 -cpu "max,la57=off") console=ttyS0
fi

# Unpacks a kernel that apt knows, with those options. Newer ones come in several packages.
unpack_kernel() {
	local pattern="^linux-(image|modules)-${version//./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-$flavour$"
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
	local mirror options=("${apt_options[@]}" -o "Dir::Etc::SourceList=$work/sources.list"
		-o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/lists")

	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie-backports main" \
		> "$work/sources.list"
	mkdir -p "$work/lists/partial"
	apt-get "${options[@]}" update -qq 2> /dev/null && unpack_kernel "${options[@]}"
}

fetch_kernel() {
	unpack_kernel "${apt_options[@]}" && return
	apt-get "${apt_options[@]}" update -qq || true
	unpack_kernel "${apt_options[@]}" || unpack_backport || {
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
cp "$root/bin/busybox" "$work/initrd/bin/"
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
mount -t 9p -o "cache=mmap,$options" targets "/root$top/build/arm64/targets" 2> /dev/null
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
timeout "${VM_TIMEOUT:-1800}" "${qemu[@]}" -accel tcg -smp 2 -m 2G -nic none \
	-display none -serial stdio -no-reboot -kernel "$kernel/vmlinuz" -initrd "$work/initrd.cpio" \
	-append "console=$console quiet loglevel=3 panic=-1 oops=panic preempt=full mitigations=off no_timer_check" \
	-virtfs "local,path=$root/,mount_tag=root,readonly=on,$share" \
	-virtfs "local,path=$top,mount_tag=top,readonly=on,$share" \
	-virtfs "local,path=$work/share,mount_tag=share,$share" < /dev/null |
	stdbuf -o0 tr -d '\r'

if [[ ! -s $work/share/status ]]; then
	echo "The guest stopped before the command ended." >&2
	exit 1
fi
exit "$(cat "$work/share/status")"
