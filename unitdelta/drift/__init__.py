"""What happened to each input between two snapshots, whatever that did to the output.

`inputs.py` has an input's values in the form that the other files read. `stability.py` measures how
far they moved, and `persistence.py` and `origins.py` where the new ones came from. `breaks/`
recognises the usual faults of a pipeline, and `ordinary.py` puts any other change into words.
"""
