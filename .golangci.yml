version: "2"

run:
  timeout: 15m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gochecknoinits, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [conflicting]
    staticcheck:
      # Salt's messages are kept as Salt words them, capitals and full stops included.
      checks: [all, -ST1005, -ST1003, -QF1008]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: early-return
        - name: empty-block
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
    depguard:
      rules:
        inventory-and-files:
          files: ["${base-path}/roster/**", "${base-path}/fileserver/**", "!$test"]
          deny:
            - {pkg: golang.org/x/crypto/ssh, desc: connections belong to the transport}
            - {pkg: pinch/cmd/pinch/internal/transport, desc: connections belong to the transport}
            - {pkg: pinch/executor, desc: this runs on the controller alone}
        executor:
          files: ["${base-path}/executor/**", "${base-path}/cmd/pinch-executor/**", "!$test"]
          deny:
            - {pkg: golang.org/x/crypto/ssh, desc: the executor stays small}
            - {pkg: github.com/pkg/sftp, desc: the executor stays small}
            - {pkg: github.com/urfave/cli, desc: the executor stays small}
            - {pkg: github.com/jackc/pgx, desc: the executor stays small}
            - {pkg: text/template, desc: it switches off the linker's removal of unused methods}
            - {pkg: pinch/cmd/pinch/internal/transport, desc: this runs on the target}
            - {pkg: pinch/roster, desc: this runs on the target}
            - {pkg: pinch/wrappers, desc: this runs on the target}
        wrappers:
          files: ["${base-path}/wrappers/**", "!$test"]
          deny:
            - {pkg: pinch/executor, desc: functions are passed in as an interface}
        jinja:
          files: ["${base-path}/internal/lang/jinja/**", "!$test"]
          deny:
            - {pkg: pinch/internal/salt/saltjinja, desc: Jinja knows nothing of Salt}
            - {pkg: pinch/internal/salt/render, desc: Jinja knows nothing of Salt}
            - {pkg: pinch/internal/salt/yaml, desc: Jinja knows nothing of Salt}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
