# Tunes an agent that turns meshes into parametric FreeCAD models. It needs no API key; see docs/mesh-to-cad.md.
agent: mesh-to-cad
agent_source: ./agent
datasets:
  train: ../../datasets/mesh-to-cad/train
  validation: ../../datasets/mesh-to-cad/validation
  test: ../../datasets/mesh-to-cad/test

runner:
  command: [python3, /agent/main.py]
  # One thread is the quickest on arrays this small, and always adds in the same order.
  env: {OPENBLAS_NUM_THREADS: "1"}
  deterministic: true
session: {app: freecad, count: 2}

editable: ["agent.yaml#harnesses.offline.settings"]
proposer:
  tune:
    agent.yaml#harnesses.offline.settings.axes: {choices: [world, principal, faces]}
    agent.yaml#harnesses.offline.settings.resolution: {min: 40, max: 96}
    agent.yaml#harnesses.offline.settings.max_steps: {min: 1, max: 6}
    agent.yaml#harnesses.offline.settings.max_corners: {min: 6, max: 20}
    agent.yaml#harnesses.offline.settings.min_gain: {min: 0.003, max: 0.1, log: true}
    agent.yaml#harnesses.offline.settings.revolve: {choices: [false, true]}
    agent.yaml#harnesses.offline.settings.loft: {choices: [false, true]}
    agent.yaml#harnesses.offline.settings.cut: {choices: [false, true]}

experiment_config:
  objective_function: [{name: eval_iou, direction: maximize}]
  regression_metrics: [{name: parametric, direction: maximize}]
  max_rounds: 2
  max_candidates: 3
  max_survivors: 1
  max_train_batch_tasks: 5
