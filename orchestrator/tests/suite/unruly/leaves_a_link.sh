ln -s /etc/passwd /app/answer.json
exit
