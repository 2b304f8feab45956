name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # Debian has Chromium as a plain package
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('src/crossview/models/sources.py') }}
      - run: .ci/run

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('src/crossview/models/sources.py') }}
      - name: Install without extras, index and search
        run: |
          pip install .
          python -m crossview search "a screenshot" --in docs --index "$RUNNER_TEMP/index"
      # The tests that are left out kill, mount or fork as Linux does, or take long.
      - name: Test
        env:
          PYTHONUTF8: "1" # the tests write their text files in the default encoding
        run: |
          pip install -e ".[test]"
          python -m pytest tests/cli tests/data tests/media tests/nn tests/systems/test_devices.py \
            tests/index/test_search.py tests/index/test_marks.py tests/index/test_timelines.py
