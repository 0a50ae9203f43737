#!/bin/bash
# The guest's first process. Runs /job with its output on the second serial port, away from
# the kernel's console, and ends that with a status line. With no /job, it gives a shell.
export PATH=/usr/bin HOME=/root NO_COLOR=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
mkdir /dev/pts && mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
for mount in cgroup2:fs/cgroup debugfs:kernel/debug tracefs:kernel/tracing \
	securityfs:kernel/security bpf:fs/bpf; do
	mount -t "${mount%:*}" none "/sys/${mount#*:}" 2>/dev/null
done
hostname guest
ip link set lo up
cd /tmp || exit

if [ -e /job ]; then
	[ "$(uname -m)" = aarch64 ] && port=/dev/ttyS0 || port=/dev/ttyS1
	exec </dev/null >"$port" 2>&1
	stty -F "$port" raw -echo
	bash /job
	echo "probekit-vm: exit $?"
	# Setting the port's mode waits until its output has left.
	stty raw <&1
else
	echo "Linux $(uname -r). The tools and workloads are on the PATH. 'exit' ends the VM."
	setsid cttyhack bash -i
fi
reboot -f
