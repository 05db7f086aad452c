# A language model works in FreeCAD's window, by screenshots, mouse and keyboard. It needs an API key; see docs/desktop.md.
agent: freecad-gui
agent_source: ./agent
datasets:
  train: ../../datasets/freecad-gui/train
  validation: ../../datasets/freecad-gui/validation

# The agent, the analyst and the proposer all use `default`, with the key in OPENAI_API_KEY. If you change the model,
# change it in agent/agent.yaml too. Add `prices: {input: …, output: …}` to see the cost and to cap it.
# The providers `openai_resp` and `anthropic` get their own computer tools, for a model that has them.
models:
  default: {provider: openai, model: gpt-5}

session: {app: desktop, count: 2}

experiment_config:
  objective_function: [{name: reward, direction: maximize}]
  max_rounds: 1
  max_candidates: 2
  budget: {max_trials: 100}
