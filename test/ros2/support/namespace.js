// A machine in miniature: loopback, a default route on an interface that leads nowhere, and an empty /dev/shm.
import { spawnSync } from 'node:child_process';

const UNSHARE = ['--net', '--mount', ...(process.getuid() === 0 ? [] : ['--map-root-user'])];
const SCRIPT = `set -e
mount -t tmpfs -o mode=1777 tmpfs /dev/shm
ip link set lo up
ip link add outside type veth peer name far
for end in outside far; do ip link set $end addrgenmode none up; done
ip address add 192.0.2.1/24 dev outside
ip route add default via 192.0.2.2
"$@"
cat /proc/net/dev /proc/net/netstat
echo "shared memory: $(ls /dev/shm | wc -l)"`;

/** The command line that runs a command there, and then prints what `trafficIn` reads. */
export const onOwnNetwork = (...command) => ['unshare', ...UNSHARE, 'bash', '-c', SCRIPT, 'bash', ...command];

export function canUnshare() {
  const [command, ...args] = onOwnNetwork('true');
  return spawnSync(command, args, { timeout: 10_000 }).status === 0;
}

export function trafficIn(output) {
  const columns = output
    .match(/outside:(.*)/)[1]
    .trim()
    .split(/ +/);
  const [names, values] = output.match(/^IpExt:.*/gm).map((line) => line.split(' '));
  return {
    packetsOut: Number(columns[9]),
    multicast: Number(values[names.indexOf('OutMcastPkts')]),
    sharedMemory: Number(output.match(/shared memory: (\d+)/)[1]),
  };
}
