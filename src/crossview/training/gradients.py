"""The gradient of one batch, which is the same however it is spread over processes and chunks.

A contrastive loss compares each example with all the others, so it cannot be taken piece by piece.
Instead the chain rule is split at the features, as in GradCache (arXiv 2101.06983):

1. Each process encodes its share of the batch, one chunk at a time.
2. Every process takes the loss of all the features, so that each pair meets all its negatives.
3. Each process carries the gradient of its own rows back through the encoder.
4. The processes' gradients are summed.

With more than one chunk, step 1 keeps no activations, and step 3 computes them again.
"""

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from crossview.training.recipe import Batch, Recipe


def backward(recipe: Recipe, batch: Batch, accelerator: Accelerator, step: int) -> dict[str, float]:
    """Leave the whole batch's gradient on every process's parameters, and return the loss's terms.

    `batch` is this process's share of the whole batch.
    """
    seed = recipe.settings.seed
    chunk_size = recipe.settings.chunk_size
    process_count = accelerator.num_processes
    local_size = len(next(iter(batch.values())))
    first_row = accelerator.process_index * local_size  # of this share, within the whole batch
    chunk_starts = range(0, local_size, chunk_size)
    encodes_twice = len(chunk_starts) > 1

    def encode_chunk(start: int) -> Batch:
        # Each chunk has a seed of its own, so that its second encoding draws the same dropout.
        _seed_torch(seed, step, 1 + first_row + start)
        rows = slice(start, start + chunk_size)
        chunk = {key: tensor[rows].to(accelerator.device) for key, tensor in batch.items()}
        with accelerator.autocast():
            return recipe.encode(chunk)

    with torch.set_grad_enabled(not encodes_twice):
        encoded_chunks = [encode_chunk(start) for start in chunk_starts]
    features = _gather_features(encoded_chunks, accelerator)

    _seed_torch(seed, step, 0)  # every process makes the same draws in the loss
    terms = _backward_through_loss(recipe, features, process_count)

    for start, encoded in zip(chunk_starts, encoded_chunks):
        if encodes_twice:
            encoded = encode_chunk(start)
        _backward_through_encoder(encoded, features, first_row + start, process_count)

    if process_count > 1:
        _sum_over_processes(recipe.module, accelerator)
    return {name: term.item() for name, term in terms.items()}


def _gather_features(encoded_chunks: list[Batch], accelerator: Accelerator) -> Batch:
    """Return the features of all chunks and processes, as new leaves that collect a gradient."""
    features = {}
    for key in encoded_chunks[0]:
        local_rows = torch.cat([encoded[key].detach() for encoded in encoded_chunks])
        all_rows = accelerator.gather(local_rows)
        if all_rows.is_floating_point():
            all_rows = all_rows.float().requires_grad_()
        features[key] = all_rows
    return features


def _backward_through_loss(
    recipe: Recipe, features: Batch, process_count: int
) -> dict[str, Tensor]:
    """Give the features their gradient, divided by `process_count`, and return the loss's terms.

    A parameter that the loss itself uses, such as the temperature, gets its whole gradient on every
    process. The division keeps the sum over the processes from counting it several times.
    """
    terms = recipe.loss(features)
    if not isinstance(terms, dict):
        terms = {"loss": terms}
    loss = torch.stack(list(terms.values())).sum()
    (loss / process_count).backward()
    return terms


def _backward_through_encoder(
    encoded: Batch, features: Batch, first_row: int, process_count: int
) -> None:
    """Carry the features' gradient back from one chunk, which begins at `first_row` of them."""
    outputs = []
    output_gradients = []
    for key, output in encoded.items():
        gradient = features[key].grad
        if gradient is None or not output.requires_grad:
            continue
        chunk_gradient = gradient[first_row : first_row + len(output)].to(output.dtype)
        outputs.append(output)
        # Only this process handles these rows, so the division of the loss is undone.
        output_gradients.append(chunk_gradient * process_count)
    torch.autograd.backward(outputs, output_gradients)


def _sum_over_processes(module: nn.Module, accelerator: Accelerator) -> None:
    """Replace each gradient by its sum over the processes. They are sent as one flat tensor."""
    gradients = [parameter.grad for parameter in module.parameters() if parameter.grad is not None]
    flattened = torch.cat([gradient.flatten() for gradient in gradients])
    summed = accelerator.reduce(flattened, "sum")
    sizes = [gradient.numel() for gradient in gradients]
    for gradient, total in zip(gradients, summed.split(sizes)):
        gradient.copy_(total.view_as(gradient))


def _seed_torch(*numbers: int) -> None:
    """Seed torch's generator from a mix of several numbers."""
    seed = np.random.SeedSequence(numbers).generate_state(1)[0]
    torch.manual_seed(int(seed))
