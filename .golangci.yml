version: "2"
run:
  build-tags: [az, chart, clients, cluster, corpus, pwsh]
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    lll:
      line-length: 130
    depguard:
      rules:
        services:
          files: ["**/services/**", "**/cmd/**", "!$test"]
          deny:
            - pkg: github.com/azshelter/azshelter/test
              desc: the emulator is not part of the shipped binary
        front:
          files: ["**/services/front/**", "!$test"]
          deny:
            - {pkg: github.com/azshelter/azshelter/services/exec, desc: services meet only over gRPC}
            - {pkg: github.com/azshelter/azshelter/services/cloudshell, desc: services meet only over gRPC}
        exec:
          files: ["**/services/exec/**"]
          deny:
            - {pkg: github.com/azshelter/azshelter/services/front, desc: services meet only over gRPC}
            - {pkg: github.com/azshelter/azshelter/services/cloudshell, desc: services meet only over gRPC}
        cloudshell:
          files: ["**/services/cloudshell/**"]
          deny:
            - {pkg: github.com/azshelter/azshelter/services/front, desc: services meet only over gRPC}
            - {pkg: github.com/azshelter/azshelter/services/exec, desc: services meet only over gRPC}
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test may trade speed for clarity.
      - {path: _test\.go, text: ^stringsbuilder}
formatters:
  enable: [gofmt, goimports]
