"""--cutoff: how the decisions changed, for whom, and how those units turned out.

finding.py  the finding, its meter and its tables
sums.py     the sums behind those
showing.py  what the views say of it
"""
