version: "2"

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
  settings:
    errcheck:
      exclude-functions:
        - crypto/rand.Read # documented never to fail
        - golang.org/x/sys/unix.Close
        - golang.org/x/sys/windows.Close
    gocritic:
      disabled-checks: [exitAfterDefer]
    nolintlint:
      require-explanation: true
      allow-unused: true # some are needed on one OS only
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
