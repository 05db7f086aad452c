# Prints a word for each of the agent's processes, and for each reward file. An image may have nothing but bash.
for environment in /proc/[0-9]*/environ; do
    while IFS= read -r -d '' variable; do
        [[ $variable == TRUEUP_SEED=* ]] && echo process
    done < "$environment"
done 2>/dev/null
for file in /logs/verifier/reward.{json,txt}; do
    [[ -e $file ]] && echo reward
done
