# Publishing needs the repository's Settings > Pages > Source set to "GitHub Actions".
name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # a test checks the commits that the stored tables cite
      - uses: actions/setup-python@v6
        with:
          # .python-version's for the locked environment, and the latest for `make check-wheel`.
          python-version: |
            3.14
            3.15
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
