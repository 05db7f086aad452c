# Runs one command. Its words and variables come on stdin, since the API server logs the arguments of an exec.
IFS= read -r -d '' count
words=()
while ((count-- > 0)) && IFS= read -r -d '' word; do words+=("$word"); done
set -- "${words[@]}"
marker=$1 workdir=$2 account=$3 variables=("${@:5:$4}")
shift $((4 + $4))

# The exec itself stays open while any background process holds its output, so the end is told in both streams.
finish() {
    printf '\365%s%03d' "$marker" "$1" >&2
    printf '\365%s%03d' "$marker" "$1"
    exit "$1"
}

cd -- "$workdir" 2> /dev/null || { mkdir -p -- "$workdir" && cd -- "$workdir"; } || finish 126
# The node shows every command line, so the variables go through a pipe. They are set only once root is given up.
# What bash cannot export is left to env.
launch='while IFS= read -r -d "" -u 4 trueup_pair; do
    [[ $trueup_pair =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] && command export "$trueup_pair" 2> /dev/null || set -- "$trueup_pair" "$@"
done
exec "$0" -- "$@" 4<&-'
set -- "$BASH" -c "$launch" "$(type -P env)" "$@"
if [ "${account%%:*}" != 0 ] && [ "$account" != root ]; then
    login=${account%%:*} its_group=0 its_home=/
    while IFS=: read -r entry _ number gid _ folder _; do
        if [ "$login" = "$entry" ] || [ "$login" = "$number" ]; then its_group=$gid its_home=$folder; fi
    done < /etc/passwd
    [ "$account" != "$login" ] || account=$login:$its_group
    [ "$HOME" != /root ] || HOME=$its_home
    become=("$(PATH=$PATH:/usr/sbin:/sbin type -P chroot)" --userspec="$account" --skip-chdir /)
    "${become[@]}" "$BASH" -c : || finish 999
    set -- "${become[@]}" "$@"
fi
# The outer redirection drops bash's own remark on a command that was killed.
{ "$@" 2>&3 3>&-; } 3>&2 2> /dev/null 4< <(for variable in "${variables[@]}"; do printf '%s\0' "$variable"; done)
finish $?
