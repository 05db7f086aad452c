#!/usr/bin/env bash
# Runs bundled tasks through Harbor and through trueup, and fails unless every reward is the same.
#   checks/harbor.sh TRUEUP HARBOR [TASK...]
# The default is task-template and every task under datasets/ that has a solve.sh. It needs TRUEUP_FREECAD and `docker compose`.
# An engine that has no trueup/cad gets one made of this machine's files, which takes 4 GB and is removed afterwards.
set -euo pipefail
trueup=$(realpath "$1") harbor=$2
shift 2
top=$(realpath "$(dirname "$0")/..")
[ $# -gt 0 ] || mapfile -t tasks < <(find "$top/task-template" "$top/datasets" -path '*/solution/solve.sh' -printf '%h/..\n' | xargs realpath)
[ $# -eq 0 ] || tasks=("$@")
lab=$(mktemp -d) image=trueup/cad
trap 'rm -rf "$lab"; [ $image = trueup/cad ] || docker rmi $image > /dev/null' EXIT

if ! docker image inspect $image > /dev/null 2>&1; then
    image=trueup-check/cad root=$lab/root
    mkdir -p "$root"/{etc,opt/trueup/bin}
    mkdir -m 1777 "$root"/{app,tmp}
    programs=(/bin/{bash,sh,cat,chmod,chown,cp,dirname,env,find,id,ls,mkdir,mv,rm,sleep,tar})
    # FreeCAD brings all of its libraries but the C library's.
    libc=$(dirname "$(ldd /bin/bash | grep -o '/[^ ]*libc.so[^ ]*')")
    mapfile -t libraries < <({ ldd "${programs[@]}" "$trueup" | grep -o '/[^ ]* (0x' | cut -d ' ' -f 1
        ls "$libc"/lib{dl,m,mvec,pthread,resolv,rt,util}.so.*; } | sort -u)
    cp -RL --parents "${programs[@]}" "${libraries[@]}" /usr/lib/locale/C.utf8 "$root"
    cp "$trueup" "$root/opt/trueup/bin/trueup"
    echo 'root:x:0:0::/tmp:/bin/bash' > "$root/etc/passwd"
    tar -c -C "$root" . -C / "${TRUEUP_FREECAD#/}" | docker import -c 'WORKDIR /app' \
        -c "ENV TRUEUP_FREECAD=$TRUEUP_FREECAD HOME=/tmp LC_ALL=C.UTF-8 PATH=/opt/trueup/bin:$TRUEUP_FREECAD/bin:/bin" - $image
fi

mkdir "$lab/tasks"
cp -r "${tasks[@]}" "$lab/tasks"
for agent in oracle nop; do
    "$trueup" eval "$lab/tasks" --agent $agent -o "$lab/trueup-$agent" > /dev/null
done
# Harbor pulls two images to take the network away, and rewards do not depend on it.
sed -i "/^network_mode/d; s,\"trueup/cad\",\"$image\"," "$lab"/tasks/*/task.toml
echo 'services: {main: {stop_grace_period: 0s}}' > "$lab/grace.yaml"
for agent in oracle nop; do
    HARBOR_TELEMETRY=0 "$harbor" run --path "$lab/tasks" --agent $agent --yes --quiet -n 2 \
        --extra-docker-compose "$lab/grace.yaml" -o "$lab" --job-name harbor-$agent > /dev/null
done
python3 "$top/checks/same_rewards.py" "$lab"/{trueup,harbor}-oracle "$lab"/{trueup,harbor}-nop
