version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gosec
    - misspell
    - modernize
    - nilnil
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - pattern: ^os\.Exit$
          msg: it skips clean-up, so only a main may call it
        - pattern: ^fmt\.Print(f|ln)?$
          msg: print through console, which keeps text from driving the terminal
    gosec:
      # Running the programs and opening the files that the user names is the job.
      excludes: [G204, G304, G702, G703]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^(cmd/|test/(demo|api|progress)/)|(main|example)_test\.go$
        linters: [forbidigo]
      - path: _test\.go$
        text: "G101" # made-up secrets, which the tests look for in output
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kubectl-belay/belay]
