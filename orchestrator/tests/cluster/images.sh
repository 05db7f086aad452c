#!/usr/bin/env bash
# images.sh PROGRAM FREECAD: loads the tests' images into the node, with no registry. node.sh runs it in its own folder.
set -euo pipefail
program=$1 freecad=$2

# add ROOT FILE...: the programs with the libraries that they load.
add() {
    local root=$1
    shift
    { printf '%s\n' "$@"; ldd "$@" | grep -o '/[^ ]* (0x' | cut -d' ' -f1; } | sort -u | xargs cp -L --parents -t "$root"
}

# load NAME CONFIG LAYER...
load() {
    local name=$1 config=$2 ids=() files=() layer
    shift 2
    for layer; do
        [ -e "$layer.tar" ] || tar -C "$layer" -cf "$layer.tar" .
        ids+=("\"sha256:$(openssl sha256 -r "$layer.tar" | cut -d' ' -f1)\"") files+=("\"$layer.tar\"")
    done
    local IFS=,
    echo "{\"os\": \"linux\", \"architecture\": \"$(dpkg --print-architecture)\", \"config\": {$config},
        \"rootfs\": {\"type\": \"layers\", \"diff_ids\": [${ids[*]}]}}" > config.json
    echo "[{\"RepoTags\": [\"$name\"], \"Config\": \"config.json\", \"Layers\": [${files[*]}]}]" > manifest.json
    tar -c manifest.json config.json "${@/%/.tar}" | ctr --namespace k8s.io images import -
}

mkdir -p base/{etc,root,usr/{bin,lib,lib64,sbin}} toolbox/{opt/trueup/bin,app,home/trueup} task/srv/work
install -d -m 1777 base/tmp
ln -s usr/{bin,lib,lib64,sbin} base
ln -s bash base/usr/bin/sh
add base $(type -P bash cat chmod chroot cp env grep head id ln ls mkdir mkfifo mktemp mount rm setsid sleep tar timeout touch true)
add base /usr/lib/*-linux-gnu/lib{m.so.6,dl.so.2,pthread.so.0,rt.so.1,util.so.1,resolv.so.2,gcc_s.so.1,z.so.1}
cp -r --parents /usr/lib/locale/C.utf8 base
printf '%s\n' root:x:0:0::/root:/bin/bash agent:x:1000:1000::/home/agent:/bin/bash > base/etc/passwd
printf '%s\n' root:x:0: agent:x:1000: > base/etc/group
load trueup.test/pause:1 '"Cmd": ["/bin/sleep", "infinity"]' base

# An image such as a task brings: a user, a working directory with a file in it, and no Python.
echo from the image > task/srv/work/given
chown -R 1000:1000 task/srv/work
load trueup.test/task:1 '"User": "agent", "WorkingDir": "/srv/work", "Env": ["PATH=/usr/bin"]' base task

# Laid out as verifier/Dockerfile lays it out. FreeCAD's 4 GB are mounted by the node's runtime instead.
cp "$program" toolbox/opt/trueup/bin/trueup
chmod 777 toolbox/app toolbox/home/trueup
variables="\"PATH=/opt/trueup/bin:$freecad/bin:/usr/sbin:/usr/bin\", \"TRUEUP_FREECAD=$freecad\", \"HOME=/home/trueup\", \"LC_ALL=C.UTF-8\""
load trueup.test/toolbox:1 "\"WorkingDir\": \"/app\", \"Env\": [$variables]" base toolbox
rm -rf base toolbox task ./*.tar
