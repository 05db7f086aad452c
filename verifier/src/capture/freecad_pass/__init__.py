"""Measures a model inside FreeCAD. The Rust side asks the questions and judges the answers."""
