"""Running a model: on OpenVINO, from a graph that is prepared once, or on torch."""
