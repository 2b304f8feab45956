"""Reading the text in pictures, with PaddleOCR's networks on OpenVINO.

A *detector* finds the lines of text in a picture. A *recognizer* reads a line in the scripts that
it knows. Only `files.py` and `gate.py` can be imported without the `text` extra.
"""
