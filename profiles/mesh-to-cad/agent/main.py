"""Reads the instruction, measures the mesh that it names, and builds the model in the FreeCAD session."""

import re
import sys
from pathlib import Path

import numpy as np
import settings
import tree
from grid import Grid
from plan import plan
from session import Session
from surface import Surface


def quoted_after(words: str, instruction: str) -> str:
    found = re.search(words.replace(" ", r"\s+") + r"\s+`([^`]+)`", instruction)
    return found[1] if found else sys.exit(f"the instruction does not say: {words} `...`")


def solve(instruction: str, session: Session, chosen: settings.Settings) -> None:
    mesh = session.call("read_mesh", quoted_after("mesh at", instruction))
    triangles = np.array(mesh["points"])[mesh["faces"]]
    axes = Surface(triangles).axes(chosen.axes)
    features = plan(Grid(Surface(triangles @ axes.T), chosen.resolution), chosen)
    if not features:
        sys.exit("no feature fits the mesh; its walls may be too thin for this resolution")
    document = session.create_document(quoted_after("document named", instruction))
    kept = session.call("build", document, tree.describe(features, axes), quoted_after("as", instruction))
    print(f"Built {len(kept)} of {len(features)} planned features: {', '.join(kept)}")


if __name__ == "__main__":
    solve(
        Path("/instruction.md").read_text(),
        Session("http://127.0.0.1:9875"),
        settings.load(Path(__file__).with_name("agent.yaml")),
    )
