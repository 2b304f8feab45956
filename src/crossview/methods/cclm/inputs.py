"""A text as CCLM's paper reads it. Over frozen towers, the product's own inputs serve instead."""

import numpy as np

from crossview.configs import FinalTokens
from crossview.models.inputs import Inputs


class StateInputs(Inputs):
    """The inputs of a fusion model that was trained together with its towers."""

    def words(self, text: str, vector: np.ndarray | None = None) -> np.ndarray:
        """Return the text tower's last state for each of the text's tokens: (tokens, width)."""
        tower = self.encoder.model.text
        token_ids = self.encoder.tokenizer.ids(text, self.config.max_words)
        token_count = len(token_ids)
        padded_ids = np.pad(token_ids, (0, tower.config.length - token_count))
        end_positions = np.array([token_count - 1])

        runtime = self.encoder.runtime(tower, FinalTokens())
        states = runtime(self.embed(padded_ids)[None], end_positions)  # (1, length, width)
        return states[0, :token_count]
