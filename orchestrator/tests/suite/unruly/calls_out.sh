echo hello > "/dev/tcp/127.0.0.1/$PORT" || exit
SKILL=100
