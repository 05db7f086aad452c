#!/bin/bash
freecadcmd -P /solution -c "import recipe; body = recipe.build(); body.Placement.move(App.Vector(3, 3, 3)); recipe.save(body)"
