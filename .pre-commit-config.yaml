# The checks of `make lint`. They use the tools of the activated environment, so that
# pyproject.toml is the only list of versions.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^lecture_(utils|grader)/
        pass_filenames: false
      - id: lint-imports
        name: import-linter
        entry: lint-imports
        language: system
        files: ^lecture_(utils|grader)/
        pass_filenames: false
      - id: notebook-format
        name: notebooks are saved as `make notebooks` leaves them
        entry: python tools/refresh.py --check
        language: system
        files: ^notebooks/.*\.ipynb$
