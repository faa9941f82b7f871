version: "2"

run:
  build-tags: [testbed]

linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  exclusions:
    rules:
      # Nothing useful can be done when printing or cleaning up fails.
      - linters: [errcheck]
        text: 'Error return value of `(fmt\.Fprint(f|ln)?|os\.Remove(All)?|.*\.Close)` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
