# A language model drives FreeCAD through the freecad-mcp server. It needs an API key; see docs/models.md.
agent: cad-agent
agent_source: ./agent
datasets:
  train: ../../datasets/mesh-to-cad/train
  validation: ../../datasets/mesh-to-cad/validation
  test: ../../datasets/mesh-to-cad/test

# The agent, the analyst and the proposer all use `default`, with the key in OPENAI_API_KEY. If you change the model,
# change it in agent/agent.yaml too. Add `prices: {input: …, output: …}` to see the cost and to cap it.
models:
  default: {provider: openai, model: gpt-5}

runner:
  setup: [pip, install, freecad-mcp==0.1.28]
session: {app: freecad, count: 2}

experiment_config:
  objective_function: [{name: parametric, direction: maximize}]
  regression_metrics: [{name: eval_iou, direction: maximize}]
  max_rounds: 1
  max_candidates: 3
  max_train_batch_tasks: 5
  budget: {max_trials: 250}
