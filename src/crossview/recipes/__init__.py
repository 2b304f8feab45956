"""Finding a recipe by its name, and `contrastive`, which is the product's own tuning.

Every other recipe lies with its paper in `crossview.methods`. The interface that they all implement
is `crossview.training.recipe.Recipe`.
"""
