# Save as .github/workflows/trueup.yml. docs/ci.md says what to set.
name: trueup

on:
  pull_request:
  workflow_dispatch:
    inputs:
      baseline:
        description: The branch, tag or commit to compare this one with
        default: main

permissions:
  contents: read

env:
  PROFILE: . # the folder of optimizer.yaml
  AGENT: agent # the agent's folder
  TRUEUP_GIT: ${{ vars.TRUEUP_GIT }}
  TRUEUP_REV: ${{ vars.TRUEUP_REV }}

jobs:
  doctor:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - &checkout
        uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - &cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/trueup
          key: trueup-${{ runner.os }}-${{ vars.TRUEUP_REV }}
      - &install
        run: command -v trueup || cargo install --locked --git "$TRUEUP_GIT" --rev "$TRUEUP_REV" trueup
      - id: doctor
        run: trueup doctor --static --profile "$PROFILE" --summary "$GITHUB_STEP_SUMMARY"

  compare:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - *checkout
      - *cache
      - *install
      - run: git fetch origin --end-of-options "$BASELINE" && git worktree add "$RUNNER_TEMP/baseline" FETCH_HEAD
        env:
          BASELINE: ${{ inputs.baseline }}
      - id: compare
        run: >-
          trueup compare "$RUNNER_TEMP/baseline/$AGENT" "$AGENT" --profile "$PROFILE" --yes
          -o "$RUNNER_TEMP/experiment" --summary "$GITHUB_STEP_SUMMARY"
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: experiment
          path: ${{ runner.temp }}/experiment
