#!/bin/bash
freecadcmd -P /solution -c "import recipe; recipe.save(recipe.build())"
