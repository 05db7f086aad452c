for process in /proc/[0-9]*; do
    grep -qsa 'inside.rela[y]' "$process/cmdline" && kill -9 "${process#/proc/}"
done
sleep 0.2
