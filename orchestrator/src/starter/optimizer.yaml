# docs/profile.md explains each key. `trueup doctor` checks them.
agent: {{ name }}
agent_source: {{ source }}
datasets:
{% for split in splits %}
  {{ split }}: ./datasets/{{ split }}
{% endfor %}

# The agent is read-only at /agent, reads /instruction.md, and works in /app.
{% if command %}
runner:
  command: {{ command }}
{% if requirements %}
  setup: [pip, install, -r, /agent/requirements.txt]
{% endif %}
{% else %}
# runner:
#   command: [bash, /agent/run.sh]
{% endif %}

# What a proposer may change. All else is pinned.
editable:{% if not editable %} []{% endif +%}
{% for surface in editable %}
  - {{ surface }}
{% endfor %}

# Who changes it. With a model and no `proposer`, the built-in one; else a coding agent, a command or a search.
# models: {default: {provider: openai, model: NAME}}
# proposer: {coding_agent: codex}
# proposer: {command: [bash, /proposer/propose.sh], files: ./proposer}
# proposer: {tune: {"settings.env#RETRIES": {min: 0, max: 5}}}

experiment_config:
  objective_function: [{name: reward, direction: maximize}]
  budget: {max_trials: 400}
