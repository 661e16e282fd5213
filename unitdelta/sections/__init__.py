"""What a run has to say, in no format: sentences, tables and charts.

Findings build these blocks, with every figure worked out and written as people read it. A view
only lays them out, so all views agree.
"""
