name: vouchsafe verify
description: Fails a pull request that breaks the checks, or that deletes, skips or weakens a test to pass them
inputs:
  contract:
    description: The path of a contract on the base branch. Without it and `checks`, the project's own checks are used
  checks:
    description: Commands that must pass, one a line
  base:
    description: What to compare with. For a pull request, the default is its base branch as GitHub merged it
    default: HEAD^1
  args:
    description: More arguments for `vouchsafe verify`, one a line
  version:
    description: The release to download. The default is the version of this action
outputs:
  sarif:
    description: The path of the findings, for code scanning
    value: ${{ steps.verify.outputs.sarif }}
  junit:
    description: The path of the JUnit report
    value: ${{ steps.verify.outputs.junit }}
runs:
  using: composite
  steps:
    - id: verify
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/packaging/action.sh"
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository || github.repository }}
        INPUT_CONTRACT: ${{ inputs.contract }}
        INPUT_CHECKS: ${{ inputs.checks }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_VERSION: ${{ inputs.version }}
