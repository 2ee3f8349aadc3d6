# actionlint accepts this workflow, but it has not run on GitHub. `.ci/run` is the check that has.
name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install the sandbox and LibreOffice
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap libreoffice-calc-nogui
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          echo REQUIRE_SANDBOX=1 >> "$GITHUB_ENV"
      - run: python -m pip install --editable ".[test]"
      - run: python -m pytest --cov --cov-report=term --cov-report=html
      - if: runner.os == 'Linux'
        run: python -m pytest -m exhaustive tests
      - uses: actions/upload-artifact@v6
        with:
          name: coverage-${{ matrix.os }}
          path: build/coverage/html

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: make lint

  browser:
    runs-on: ubuntu-latest # Its image has Chromium and Firefox.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Install the sandbox and Poppler
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap poppler-utils
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-browser
