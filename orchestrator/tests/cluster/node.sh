#!/usr/bin/env bash
# node.sh TOOLS STATE PROGRAM FREECAD COMMAND...: runs COMMAND beside a real one-node Kubernetes cluster, as root.
# TOOLS holds conda/ and debian/. STATE is an empty folder, which gets the logs and `admin.kubeconfig`.
# The cluster lives in namespaces of its own, with no route out, and ends with the command.
set -euo pipefail
if [ $$ != 1 ]; then
    exec setpriv --pdeathsig KILL unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
        --propagation private bash "$0" "$@"
fi
tools=$1 state=$2 program=$3 freecad=$4 here=$(dirname "$(realpath "$0")") back=$PWD
shift 4
export PATH=$tools/conda/bin:$tools/debian/usr/bin:$tools/debian/usr/sbin:$PATH:/usr/sbin
export KUBECONFIG=$state/admin.kubeconfig KUBECACHEDIR=$state/kubectl
cd "$state"

# These mounts protect the machine. Without them the kubelet sets its sysctls and the runtime makes cgroups on it.
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
for point in $(findmnt -Rrno TARGET /sys); do mount -o remount,bind,ro "$point"; done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
# The kubelet finds the values that it wants, in files that only look like the kernel's.
while read -r setting value; do
    echo "$value" > "/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done <<END
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
END
mount --make-rshared /

ip link set lo up
ip link add pods type bridge
ip address add 10.244.0.1/24 dev pods
ip link set pods up
mkdir cni
cat > cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "pods", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END

printf '#!/bin/sh\nexec runc --rootless=true "$@"\n' > runc-without-cgroups
chmod +x runc-without-cgroups
mounted="{\"type\": \"bind\", \"source\": \"$freecad\", \"destination\": \"$freecad\", \"options\": [\"rbind\", \"ro\"]},"
cat > containerd.toml <<END
version = 2
disabled_plugins = [$(printf '"io.containerd.snapshotter.v1.%s", ' aufs btrfs devmapper zfs) "io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "trueup.test/pause:1"
disable_apparmor = true
disable_cgroup = true
restrict_oom_score_adj = true
cni = { bin_dir = "$tools/debian/usr/lib/cni", conf_dir = "$state/cni" }
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "$state/container.json"
options = { BinaryName = "$state/runc-without-cgroups" }
END
cat > container.json <<END
{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "capabilities": {
  $(for set in bounding effective permitted; do
    echo "\"$set\": [$(printf '"CAP_%s", ' CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_RAW SETGID SETUID)\"CAP_SYS_CHROOT\"],"
  done) "inheritable": []}},
 "mounts": [$mounted
  {"type": "proc", "source": "proc", "destination": "/proc"},
  {"type": "tmpfs", "source": "tmpfs", "destination": "/dev", "options": ["mode=755"]},
  {"type": "devpts", "source": "devpts", "destination": "/dev/pts", "options": ["newinstance", "ptmxmode=0666"]}],
 "linux": {"namespaces": [{"type": "pid"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}, {"type": "network"}]}}
END
containerd --config containerd.toml &> containerd.log &

openssl genrsa -out accounts.key 2048 2> /dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" > tokens.csv
etcd --data-dir /var/lib/etcd &> etcd.log &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
    --endpoint-reconciler-type none --cert-dir certificates --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --service-account-issuer https://localhost --service-cluster-ip-range 10.96.0.0/24 \
    --kubelet-preferred-address-types Hostname &> apiserver.log &
cat > "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $state/certificates/apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
END

await() {
    for _ in {1..300}; do
        "$@" &> await.log && return
        sleep 1
    done
    echo "gave up on: $*" >&2
    tail -n 5 ./*.log >&2
    exit 1
}
await ctr version
bash "$here/images.sh" "$program" "$freecad" > images.log
await kubectl get --raw /readyz

common=(--kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false)
kube-controller-manager "${common[@]}" --root-ca-file certificates/apiserver.crt --flex-volume-plugin-dir /var/lib/flex \
    --controllers job,ttl-after-finished,garbagecollector,serviceaccount,nodelifecycle,resourcequota &> controllers.log &
kube-scheduler "${common[@]}" &> scheduler.log &
cat > kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
failSwapOn: false
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/flex
END
kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --hostname-override localhost --node-ip 10.244.0.1 &> kubelet.log &
await kubectl wait --for condition=ready node/localhost

cd "$back"
"$@"
