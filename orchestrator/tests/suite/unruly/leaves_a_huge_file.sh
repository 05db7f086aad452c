truncate -s 2G /app/answer.json
exit
