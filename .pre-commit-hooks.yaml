- id: vouchsafe-verify
  name: vouchsafe verify
  description: Checks what is pushed against the default branch, and that no test was deleted, skipped or weakened to pass
  entry: sh -c 'exec vouchsafe verify --head "${PRE_COMMIT_TO_REF:-HEAD}" "$@"' --
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
