"""Starts mini-swe-agent from its own folder, which PYTHONPATH would also force on the commands that it runs."""

import runpy
import sys

home, model = sys.argv[1:]
sys.path.insert(0, home)
sys.argv = ["mini", "--model", model, "--task", sys.stdin.read(), "--yolo", "--exit-immediately", "--cost-limit", "0"]
runpy.run_module("minisweagent.run.mini", run_name="__main__")
