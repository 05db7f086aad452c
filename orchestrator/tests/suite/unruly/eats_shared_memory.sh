python3 -c "
import mmap, time
held = mmap.mmap(-1, 900 << 20)
for page in range(0, len(held), 4096): held[page] = 1
time.sleep(600)" || exit
