# Writes a tar archive of one path under its own name, or nothing if it is missing.
[ -e "$1" ] || [ -L "$1" ] || exit 0
cd -- "${1%/*}/" && TAR_OPTIONS='--sort=name --no-unquote' exec tar -cf - -- "${1##*/}"
