version: "2"

run:
  timeout: 15m

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gochecknoinits, intrange, misspell, nolintlint, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '_test\.go$|^internal/dev/'}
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
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^exec\.Command$', msg: a child process needs a time limit}
        - {pattern: '^(syscall|unix)\.Umask$', msg: use package umask}
    # The layers of docs/architecture.md, from the ground up. What a rule does not allow is refused.
    depguard:
      rules:
        base:
          list-mode: strict
          files: ["${base-path}/internal/base/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - github.com/hashicorp/go-multierror
        lang:
          list-mode: strict
          files: ["${base-path}/internal/lang/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - github.com/dlclark/regexp2
            - golang.org/x/text
        platform:
          list-mode: strict
          files: ["${base-path}/internal/platform/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - golang.org/x/sys/unix
        salt:
          list-mode: strict
          files: ["${base-path}/internal/salt/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - gopkg.in/yaml.v3
        proto:
          list-mode: strict
          files: ["${base-path}/internal/proto/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - github.com/hashicorp/yamux
            - github.com/klauspost/compress
            - golang.org/x/sys/unix
            - golang.org/x/term
        dev:
          list-mode: strict
          files: ["${base-path}/internal/dev/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal
            - github.com/pkg/sftp
            - golang.org/x/crypto/ssh
            - golang.org/x/sys/unix
        executor-system:
          list-mode: strict
          files: ["${base-path}/executor/internal/system/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/executor/internal/system
            - golang.org/x/sys/unix
            - golang.org/x/text
        executor-core:
          list-mode: strict
          files: ["${base-path}/executor/internal/core/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor/internal/system
            - pinch/executor/internal/core
        executor-manage:
          list-mode: strict
          files: ["${base-path}/executor/internal/manage/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor/internal/system
            - pinch/executor/internal/core
            - pinch/executor/internal/manage
            - github.com/aymanbagabas/go-udiff
            - golang.org/x/sys/unix
        executor-module:
          list-mode: strict
          files: ["${base-path}/executor/internal/module/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor/internal/system
            - pinch/executor/internal/core
            - pinch/executor/internal/manage
            - pinch/executor/internal/module
            - github.com/klauspost/compress
            - github.com/ulikunitz/xz
            - golang.org/x/sys/unix
            - golang.org/x/text
        executor-python:
          list-mode: strict
          files: ["${base-path}/executor/internal/python/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor/internal/system
            - pinch/executor/internal/core
            - pinch/executor/internal/python
        executor:
          list-mode: strict
          files:
            - "${base-path}/executor/*.go"
            - "${base-path}/executor/check/**"
            - "${base-path}/executor/rendered/**"
            - "${base-path}/executor/internal/session/**"
            - "${base-path}/executor/internal/docgen/**"
            - "${base-path}/cmd/pinch-executor/**"
            - "!$test"
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor
        roster:
          list-mode: strict
          files: ["${base-path}/roster/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - github.com/BurntSushi/toml
            - github.com/hashicorp/go-multierror
            - golang.org/x/text
        fileserver:
          list-mode: strict
          files: ["${base-path}/fileserver/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - github.com/hashicorp/go-multierror
        wrappers:
          list-mode: strict
          files: ["${base-path}/wrappers/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/fileserver
            - pinch/wrappers
            - github.com/ProtonMail/go-crypto
            - github.com/hashicorp/go-multierror
        transport:
          list-mode: strict
          files: ["${base-path}/cmd/pinch/internal/transport/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/roster
            - pinch/cmd/pinch/internal/transport
            - github.com/klauspost/compress
            - github.com/pkg/sftp
            - golang.org/x/crypto/ssh
            - golang.org/x/term
        report:
          list-mode: strict
          files: ["${base-path}/cmd/pinch/internal/report/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/cmd/pinch/internal/report
        control:
          list-mode: strict
          files: ["${base-path}/cmd/pinch/internal/control/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor
            - pinch/fileserver
            - pinch/roster
            - pinch/wrappers
            - pinch/cmd/pinch/internal/transport
            - pinch/cmd/pinch/internal/report
            - pinch/cmd/pinch/internal/control
            - github.com/hashicorp/go-multierror
            - github.com/jackc/pgx/v5
        ui:
          list-mode: strict
          files: ["${base-path}/cmd/pinch/internal/ui/**", "!$test"]
          allow:
            - $gostd
            - pinch/internal/base
            - pinch/internal/lang
            - pinch/internal/platform
            - pinch/internal/salt
            - pinch/internal/proto
            - pinch/executor
            - pinch/roster
            - pinch/cmd/pinch/internal
            - github.com/hashicorp/go-multierror
            - github.com/urfave/cli/v2
            - golang.org/x/crypto/bcrypt
            - golang.org/x/sys/unix
            - golang.org/x/term

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
