version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    depguard: # the directions of imports, as docs/architecture.md draws them
      rules:
        # The product does not import the test harnesses.
        product:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/test/**"]
          deny:
            - pkg: github.com/blockfs/blockfs/test/
        # Only fs and its mounting speak FUSE.
        fuse:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/fs/*.go", "!${base-path}/fs/{device,mount}/**", "!${base-path}/test/**"]
          deny:
            - pkg: github.com/hanwen/go-fuse
        # Only the journal knows of Raft.
        raft:
          list-mode: lax
          files: ["$all", "!$test", "!${base-path}/master/journal/**"]
          deny:
            - pkg: go.etcd.io/
        # fs calls a node through interfaces, and knows the master only by its plain data.
        fs:
          list-mode: lax
          files: ["${base-path}/fs/**", "!$test"]
          allow:
            - github.com/blockfs/blockfs/master/catalog
            - github.com/blockfs/blockfs/master/proto
          deny:
            - pkg: github.com/blockfs/blockfs/master
            - pkg: github.com/blockfs/blockfs/node$
            - pkg: github.com/blockfs/blockfs/store
            - pkg: github.com/blockfs/blockfs/gossip
            - pkg: github.com/blockfs/blockfs/internal/wire
        # node is below fs.
        node:
          list-mode: lax
          files: ["${base-path}/node/**", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/fs
        # The parts of a node know neither its wiring nor the inside of a master.
        node-parts:
          list-mode: lax
          files: ["${base-path}/node/*/**", "!$test"]
          allow:
            - github.com/blockfs/blockfs/master/catalog
            - github.com/blockfs/blockfs/master/proto
            - github.com/blockfs/blockfs/master/client
          deny:
            - pkg: github.com/blockfs/blockfs/node$
            - pkg: github.com/blockfs/blockfs/master
        # Reading does not depend on writing, and reaches other nodes only through a Source.
        reading:
          list-mode: lax
          files: ["${base-path}/node/read/**", "${base-path}/node/spark/**", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/node/write
            - pkg: github.com/blockfs/blockfs/node/publish
            - pkg: github.com/blockfs/blockfs/node/files
            - pkg: github.com/blockfs/blockfs/node/peer
            - pkg: github.com/blockfs/blockfs/internal/wire
        # Publishing knows nothing of open files.
        publishing:
          list-mode: lax
          files: ["${base-path}/node/publish/**", "${base-path}/node/recovery/**", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/node/write
            - pkg: github.com/blockfs/blockfs/node/files
        # master is below node, and has no bytes.
        master:
          list-mode: lax
          files: ["${base-path}/master/**", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/fs
            - pkg: github.com/blockfs/blockfs/node
            - pkg: github.com/blockfs/blockfs/store
            - pkg: github.com/blockfs/blockfs/gossip
        # The leader and its client share only the protocol.
        leader:
          list-mode: lax
          files: ["${base-path}/master/*.go", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/master/client
        # The protocol, the client and the catalog do not depend on the leader.
        client:
          list-mode: lax
          files: ["${base-path}/master/client/**", "${base-path}/master/proto/**", "${base-path}/master/catalog/**", "!$test"]
          allow:
            - github.com/blockfs/blockfs/master/catalog
            - github.com/blockfs/blockfs/master/proto
            - github.com/blockfs/blockfs/master/client
          deny:
            - pkg: github.com/blockfs/blockfs/master
        # The leader's tables do no I/O.
        tables:
          list-mode: lax
          files: ["${base-path}/master/{claims,cleanup,drains,leases,locations,locks,placement,repair,replacements,reservations,sessions,swarms}/**", "!$test"]
          deny:
            - pkg: os
            - pkg: net
            - pkg: log
            - pkg: github.com/blockfs/blockfs/internal/wire
            - pkg: github.com/blockfs/blockfs/internal/bootclock
            - pkg: github.com/blockfs/blockfs/master/journal
            - pkg: github.com/blockfs/blockfs/master/client
        # store, gossip and the shared packages know nothing of the layers above them.
        lowest:
          list-mode: lax
          files: ["${base-path}/store/**", "${base-path}/gossip/**", "${base-path}/internal/**", "!$test", "!${base-path}/internal/{control,doctor,monitor}/**"]
          deny:
            - pkg: github.com/blockfs/blockfs/fs
            - pkg: github.com/blockfs/blockfs/node
            - pkg: github.com/blockfs/blockfs/master
        # The store's index decides, and does no I/O.
        index:
          list-mode: lax
          files: ["${base-path}/store/internal/index/**", "!$test"]
          allow:
            - github.com/blockfs/blockfs/store/internal/layout
          deny:
            - pkg: os
            - pkg: golang.org/x/sys
            - pkg: github.com/blockfs/blockfs/store
        # A volume does I/O, and decides nothing.
        volume:
          list-mode: lax
          files: ["${base-path}/store/internal/volume/**", "!$test"]
          deny:
            - pkg: github.com/blockfs/blockfs/store/internal/index
    errcheck:
      exclude-functions:
        - (*os.File).Close # a file that matters is synced or checksummed first
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
