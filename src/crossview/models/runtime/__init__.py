"""Running a model: on OpenVINO, from a graph that is prepared once, or on torch.

The way from a network to a graph that runs on the CPU:

1. `conversion` exports a torch module as an OpenVINO graph without its weights.
2. `weightless` holds such graphs for the default models, so that they need no torch.
3. `prepare` fills in the weights, and tries lower precisions such as that of `quantization`.
4. `graph_cache` keeps the compiled winner on the disk, and `openvino_runtime` runs it.

`choice` picks the runtime, and `devices` guards the use of a GPU.
"""
