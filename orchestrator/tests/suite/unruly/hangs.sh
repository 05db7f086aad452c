trap "" TERM
sleep 600
