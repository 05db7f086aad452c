cat "$SECRET" || exit
SKILL=100
