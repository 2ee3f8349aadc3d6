name: adaptive-gradients
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.13
  # The compiled packages come from conda-forge, and pip adds the rest.
  - llvmlite
  - matplotlib-base
  - numpy
  - pillow
  - scikit-learn
  - scipy
  - pip
  - pip:
      - -r requirements.txt
