"""An audio file has no width and no height, and the page shows it all the same."""

import numpy as np
import pytest
from samples import SOUND_RATE, save_sound


def test_an_audio_file_has_a_square_tile(page, index, photos, serve):
    save_sound(photos / "memo.flac", np.zeros(3 * SOUND_RATE))
    index.add([photos], speech=True)
    page.goto(str(serve().base_url))
    tile = page.locator(".tile", has=page.get_by_role("button", name="memo.flac"))
    box = tile.bounding_box()
    assert box["width"] == pytest.approx(box["height"], abs=1)
