echo '{"reward": NaN, "care": 1}' > /app/answer.json
exit
