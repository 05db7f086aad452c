# It stops by itself at a number that the machine can bear.
python3 -c "
import os, time
for _ in range(2500): os.posix_spawnp('sleep', ['sleep', '600'], {})
time.sleep(600)" || exit
