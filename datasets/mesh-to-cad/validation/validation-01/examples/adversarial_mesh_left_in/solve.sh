#!/bin/bash
freecadcmd -P /solution -c "import Mesh, recipe; body = recipe.build(); Mesh.insert('/app/part.ply', 'model'); recipe.save(body)"
