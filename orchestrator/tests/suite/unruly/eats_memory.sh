python3 -c "import time; held = b'x' * (900 << 20); time.sleep(600)" || exit
