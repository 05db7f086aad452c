# A container's first process. It ends when trueup hangs up or falls silent, wherever trueup runs.
trap '' HUP INT TERM QUIT
patience=$1
mkdir -p -- "$2"
while read -r -t "$patience" _; do patience=120; done
