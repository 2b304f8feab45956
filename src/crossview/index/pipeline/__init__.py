"""From files to frames and their vectors: decoding and encoding, here or on a Ray cluster."""
