"""One folder for each paper, with all of its code. The methods stand on the product.

Nothing outside a method imports it, not even another method: `crossview.method_registry` finds it
when a model folder names one of its designs, or `train` its recipe. A file's name means the same in
every folder that has it:

    config.py    the shapes that a model folder stores, with the hooks that the product calls
    inputs.py    how a text or a file becomes what the network reads
    networks.py  the torch modules that are saved as a model's parts
    losses.py    what training minimises
    settings.py  the recipe's settings and presets
    recipe.py    the `Recipe`, which joins the data, the networks and the losses
    report.py    what the method adds to a report

A search with a prepared reranker loads `__init__.py`, `config.py` and `inputs.py`, so those must
not import torch.
"""
