yes | head -c 20M
