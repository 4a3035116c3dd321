# Written by `tokenkiln workflow`.
name: Tokenizers

on:
  pull_request:
  push:
    tags: ["v*"]
  schedule:
    - cron: "23 5 * * 1"

permissions:
  contents: read

env:
  SPECS: "artifacts"
  REQUIREMENT: "."

jobs:
  # This runs a pull request's own files, so it gets no token.
  verify:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install tokenkiln
        run: python -m pip install -- "$REQUIREMENT"
      - name: Prepare the sources
        run: "make sources"
      - name: Verify, and compare with the Hub
        run: tokenkiln release --dry-run --summary="$GITHUB_STEP_SUMMARY" -- "$SPECS"

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    concurrency: publish-tokenizers
    permissions:
      contents: read
      id-token: write # For trusted publishing. With an HF_TOKEN secret, it can go.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install tokenkiln
        run: python -m pip install -- "$REQUIREMENT"
      - name: Prepare the sources
        run: "make sources"
      - name: Verify and publish
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }}
        run: |
          options=(--tag="$GITHUB_REF_NAME" --summary="$GITHUB_STEP_SUMMARY")
          if [ -z "$HF_TOKEN" ]; then options+=(--trusted-publishing); fi
          tokenkiln release "${options[@]}" -- "$SPECS"

  newest:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install tokenkiln
        run: python -m pip install -- "$REQUIREMENT"
      - name: Prepare the sources
        run: "make sources"
      - name: Verify against the newest transformers
        run: tokenkiln release --verify-only --runtimes=latest --summary="$GITHUB_STEP_SUMMARY" -- "$SPECS"
