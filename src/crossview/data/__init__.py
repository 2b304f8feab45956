"""Reading manifests, folders and benchmarks' own files into typed rows.

A manifest is a table that names a photo or a video in each row, with its caption or label.
`manifests.read_rows` is the way in, and `rows.Row` is what comes out.
"""
