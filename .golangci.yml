version: "2"

run:
  build-tags: [testbed]

linters:
  default: standard
  enable: [errorlint, gocritic, lll, misspell, nilerr, revive, unconvert, unparam]
  settings:
    lll: {line-length: 120, tab-width: 4}
  exclusions:
    rules:
      # Nothing useful can be done when printing or cleaning up fails.
      - linters: [errcheck]
        text: 'Error return value of `(fmt\.Fprint(f|ln)?|os\.Remove(All)?|.*\.Close)` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
