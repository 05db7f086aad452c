setsid sleep 600 >/dev/null 2>&1 &
