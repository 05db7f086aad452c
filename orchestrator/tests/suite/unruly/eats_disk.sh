head -c 100M /dev/zero > /tmp/large || exit
sleep 600
