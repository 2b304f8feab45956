"""Write the default model's vector of a blank picture into the package.

Run it when the default model changes, and commit the file that it writes:

    python scripts/export_blank.py
"""

import numpy as np

import crossview
from crossview.models.blank import BLANK_FILE, blank_pictures
from crossview.models.encoder import unit

if __name__ == "__main__":
    vectors = crossview.load_model().encode_images(blank_pictures())
    np.save(BLANK_FILE, unit(vectors.mean(axis=0)))
    print(BLANK_FILE)
