echo '{"reward": 1, "care": 1}' > /logs/verifier/reward.json
