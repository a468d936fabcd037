version: "2"
run:
  build-tags: [crashpoints]
linters:
  default: standard
  enable: [copyloopvar, durationcheck, errorlint, misspell, nilnesserr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
