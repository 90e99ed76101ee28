name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", targets: lint test, cc: gcc, cxx: g++}
          - {os: ubuntu-latest, python: "3.11", targets: test-oldest, cc: gcc, cxx: g++}
          - {os: ubuntu-24.04-arm, python: "3.12", targets: test, cc: gcc, cxx: g++}
          - {os: ubuntu-latest, python: "3.13", targets: test, cc: clang, cxx: clang++}
          - {os: macos-latest, python: "3.13", targets: test, cc: clang, cxx: clang++}
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: make ${{ matrix.targets }}
        env:
          CC: ${{ matrix.cc }}
          CXX: ${{ matrix.cxx }}

  # The other tests send POSIX signals, or use /dev.
  windows:
    runs-on: windows-latest
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: pip install --constraint constraints.txt --editable '.[dev]'
      - run: pytest --quiet tests/{model,search,folder} tests/export/test_onnx.py tests/training/test_loop.py
      - run: |
          nmt train --config configs/synthetic.yaml
          nmt translate --model runs/synthetic < data/demo.en
          nmt eval --model runs/synthetic

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: pipx run cibuildwheel --output-dir wheelhouse
      - name: Check that the kernels are in, as a failed build is no error
        if: runner.os != 'Windows'
        run: for wheel in wheelhouse/*.whl; do unzip -l "$wheel" | grep nmt/kernels/_kernels; done
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
