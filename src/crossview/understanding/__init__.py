"""Reading what was typed: telling the date and the place in a query from its description.

`parser.py` conducts the reading. It needs no model and no index, only a way to look places up.
"""
