# For conda users: `conda env create -f environment.yml`. The bounds are in pyproject.toml.
name: tactex
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14 # cvxpy's dependencies have no build for 3.15
  - pip
  - cxx-compiler # for diffcp, which cvxpylayers requires and which has no wheel
  - jupyterlab
  - ipywidgets
  - pooch
  - pip:
      - -e .[reference,cluster,ros]
