"""The gradient of one batch, the same however it is spread over processes and chunks."""

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from crossview.training.recipe import Batch, Recipe


def backward(recipe: Recipe, batch: Batch, accelerator: Accelerator, step: int) -> dict[str, float]:
    """Leave the whole batch's gradient on every process's parameters, and return the loss's terms.

    The chain rule is cut at the features. Every process takes the loss of all the features, so each pair
    meets all its negatives; then each carries the gradient of its own rows back through the encoder. With
    more than one chunk, activations are not kept but computed again (arXiv 2101.06983).
    """
    size, chunk_size = len(next(iter(batch.values()))), recipe.settings.chunk_size
    process, processes = accelerator.process_index, accelerator.num_processes
    starts = range(0, size, chunk_size)
    replay = len(starts) > 1

    def encode(start: int) -> Batch:
        _seed(
            recipe.settings.seed, step, 1 + process * size + start
        )  # a replay draws the same dropout
        chunk = {
            key: value[start : start + chunk_size].to(accelerator.device)
            for key, value in batch.items()
        }
        with accelerator.autocast():
            return recipe.encode(chunk)

    with torch.set_grad_enabled(not replay):
        chunks = [encode(start) for start in starts]
    features = {
        key: accelerator.gather(torch.cat([chunk[key].detach() for chunk in chunks]))
        for key in chunks[0]
    }
    features = {
        key: value.float().requires_grad_() if value.is_floating_point() else value
        for key, value in features.items()
    }

    _seed(recipe.settings.seed, step, 0)
    terms = recipe.loss(features)
    terms = terms if isinstance(terms, dict) else {"loss": terms}
    # What the loss itself uses, such as the temperature, gets its whole gradient on every process, and the
    # processes are summed below. The features' gradient is scaled back up.
    (torch.stack(list(terms.values())).sum() / processes).backward()

    for start, chunk in zip(starts, chunks):
        chunk = encode(start) if replay else chunk
        outputs, gradients = [], []
        for key, output in chunk.items():
            if output.requires_grad and (gradient := features[key].grad) is not None:
                outputs.append(output)
                gradients.append(
                    gradient[process * size + start :][: len(output)].to(output.dtype) * processes
                )
        torch.autograd.backward(outputs, gradients)

    if processes > 1:
        _sum_over_processes(
            [p.grad for p in recipe.module.parameters() if p.grad is not None], accelerator
        )
    return {name: term.item() for name, term in terms.items()}


def _sum_over_processes(gradients: list[Tensor], accelerator: Accelerator) -> None:
    total = accelerator.reduce(torch.cat([gradient.flatten() for gradient in gradients]), "sum")
    for gradient, part in zip(gradients, total.split([gradient.numel() for gradient in gradients])):
        gradient.copy_(part.view_as(gradient))


def _seed(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
