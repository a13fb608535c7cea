# Copy to .github/workflows/verify.yml, and set the repository variable VOUCHSAFE_GIT_URL.
name: verify
on: pull_request

permissions:
  contents: read
  security-events: write

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # Before the checkout, so that the change's own cargo config has no say in the build.
      - name: Install vouchsafe
        env:
          SOURCE: ${{ vars.VOUCHSAFE_GIT_URL }}
        run: cargo install --locked --git "$SOURCE" vouchsafe

      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      # HEAD is the pull request merged into its base branch, so HEAD^1 is that branch as it was merged.
      # The event's `base.sha` can be older, and would blame the change for others' commits.
      - name: Verify the change
        env:
          # Only for a contract with a review. Pull requests from forks get no secrets.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          vouchsafe verify .vouchsafe/pull-request.md --base HEAD^1 --head HEAD --trust-base
          --github --sarif "$RUNNER_TEMP/vouchsafe.sarif" --junit "$RUNNER_TEMP/vouchsafe.xml"

      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        # Code scanning is not on in every repository. The step above is the gate.
        continue-on-error: true
        with:
          sarif_file: ${{ runner.temp }}/vouchsafe.sarif
          category: vouchsafe

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: vouchsafe
          path: ${{ runner.temp }}/vouchsafe.*
