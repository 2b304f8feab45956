"""Handing results to an editing program, as timelines and as clips."""
