# Usage, in a mount namespace of its own: small_disk.sh ROOM_KB COMMAND...
# Runs the command with ./disk on a tmpfs that has only so much room, and leaves what that then holds in ./kept.
set -e
cp -a disk kept
mount -t tmpfs -o size=16m tmpfs disk
cp -a kept/. disk
rm -r kept
fallocate -l $(($(stat -f -c '%a * %S' disk) - $1 * 1024)) disk/ballast
shift
"$@" || status=$?
rm disk/ballast
cp -a disk kept
exit "${status:-0}"
