version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  exclusions:
    paths: [node_modules]
  settings:
    misspell:
      ignore-rules: [orignal, mosquitto] # ActiveMQ's advisories spell the first so; the second is a broker.
    revive:
      enable-default-rules: true
    # Imports point downwards only: each rule lists the packages of this module that a layer may import.
    depguard:
      rules:
        leaves:
          <<: &downwards
            list-mode: lax
            deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          files: ["**/internal/{audit,compact,destination,fields,histogram,indexed,info,message,panics,relay,selector,security,setting,usage,xmltree}/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/audit
            - github.com/godwit-mq/godwit/internal/compact
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/testkit
        transport:
          <<: *downwards
          files: ["**/internal/transport/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/security/proxy
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/usage
        stores:
          <<: *downwards
          files: ["**/internal/store/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/fields
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/store
        engine:
          <<: *downwards
          files: ["**/internal/{queue,route,schedule}/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/compact
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/indexed
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/store$
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/histogram
        intercept:
          <<: *downwards
          files: ["**/internal/intercept/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/selector
        hook:
          <<: *downwards
          files: ["**/internal/hook/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/intercept
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/security
        core:
          <<: *downwards
          files: ["**/internal/core/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/fields
            - github.com/godwit-mq/godwit/internal/audit
            - github.com/godwit-mq/godwit/internal/compact
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/intercept
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/store$
            - github.com/godwit-mq/godwit/internal/core
            - github.com/godwit-mq/godwit/internal/histogram
        # Within the core, each package may import only those before it in docs/architecture.md.
        core-leaves:
          <<: &core
            list-mode: lax
            deny: [{pkg: github.com/godwit-mq/godwit/internal/core, desc: the packages of the core are ordered}]
          files: ["**/internal/core/{binding,catalog,discard,failure,policy,tally,task}/*.go", "!$test"]
        core-commit:
          <<: *core
          files: ["**/internal/core/commit/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/tally
        core-quota:
          <<: *core
          files: ["**/internal/core/{arrival,quota}/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/task
            - github.com/godwit-mq/godwit/internal/core/commit
        core-flow:
          <<: *core
          files: ["**/internal/core/flow/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/task
            - github.com/godwit-mq/godwit/internal/core/commit
            - github.com/godwit-mq/godwit/internal/core/quota
        core-broker:
          <<: *core
          files: ["**/internal/core/broker/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/task
            - github.com/godwit-mq/godwit/internal/core/commit
            - github.com/godwit-mq/godwit/internal/core/quota
            - github.com/godwit-mq/godwit/internal/core/flow
            - github.com/godwit-mq/godwit/internal/core/arrival
            - github.com/godwit-mq/godwit/internal/core/binding
        core-features:
          <<: *core
          files: ["**/internal/core/{access,advisory,cutthrough,housekeeping,logging,manage,retain,scheduler,session,txn,userlimit}/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/task
            - github.com/godwit-mq/godwit/internal/core/commit
            - github.com/godwit-mq/godwit/internal/core/quota
            - github.com/godwit-mq/godwit/internal/core/flow
            - github.com/godwit-mq/godwit/internal/core/broker
            - github.com/godwit-mq/godwit/internal/core/binding
        core-clients-of-features:
          <<: *core
          files: ["**/internal/core/{deadletter,history,migrate}/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/discard
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/task
            - github.com/godwit-mq/godwit/internal/core/commit
            - github.com/godwit-mq/godwit/internal/core/quota
            - github.com/godwit-mq/godwit/internal/core/flow
            - github.com/godwit-mq/godwit/internal/core/broker
            - github.com/godwit-mq/godwit/internal/core/scheduler
            - github.com/godwit-mq/godwit/internal/core/session
        core-inspect:
          <<: *core
          files: ["**/internal/core/inspect/*.go", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/core/catalog
            - github.com/godwit-mq/godwit/internal/core/failure
            - github.com/godwit-mq/godwit/internal/core/policy
            - github.com/godwit-mq/godwit/internal/core/tally
            - github.com/godwit-mq/godwit/internal/core/commit
            - github.com/godwit-mq/godwit/internal/core/quota
            - github.com/godwit-mq/godwit/internal/core/flow
            - github.com/godwit-mq/godwit/internal/core/broker
            - github.com/godwit-mq/godwit/internal/core/retain
            - github.com/godwit-mq/godwit/internal/core/scheduler
            - github.com/godwit-mq/godwit/internal/core/txn
            - github.com/godwit-mq/godwit/internal/core/deadletter
        tracing:
          <<: *downwards
          files: ["**/internal/tracing/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/core
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/store$
        codecs:
          <<: *downwards
          files: ["**/internal/protocol/*/wire/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/xmltree
        protocols:
          <<: *downwards
          files: ["**/internal/protocol/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/audit
            - github.com/godwit-mq/godwit/internal/compact
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/core
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/setting
            - github.com/godwit-mq/godwit/internal/xmltree
            - github.com/godwit-mq/godwit/internal/protocol
        # No protocol imports another.
        openwire:
          <<: &apart
            list-mode: lax
            deny: [{pkg: github.com/godwit-mq/godwit/internal/protocol, desc: protocols meet only in the broker}]
          files: ["**/internal/protocol/openwire/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/openwire
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        stomp:
          <<: *apart
          files: ["**/internal/protocol/stomp/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/stomp
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        amqp:
          <<: *apart
          files: ["**/internal/protocol/amqp/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/amqp
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        mqtt:
          <<: *apart
          files: ["**/internal/protocol/mqtt/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/mqtt
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        rest:
          <<: *apart
          files: ["**/internal/protocol/rest/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/rest
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        xmpp:
          <<: *apart
          files: ["**/internal/protocol/xmpp/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/xmpp
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        wsn:
          <<: *apart
          files: ["**/internal/protocol/wsn/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/protocol/wsn
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/connector
        # What the protocols share knows none of them.
        shared:
          <<: *apart
          files: ["**/internal/protocol/{adapter,connector}/**", "!$test"]
        network:
          <<: *downwards
          files: ["**/internal/network/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/core
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/protocol/adapter
            - github.com/godwit-mq/godwit/internal/protocol/openwire
            - github.com/godwit-mq/godwit/internal/network
        admin:
          <<: *downwards
          files: ["**/internal/admin/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/audit
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/network$
            - github.com/godwit-mq/godwit/internal/core
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/store$
            - github.com/godwit-mq/godwit/internal/histogram
            - github.com/godwit-mq/godwit/internal/store/mirror
        web:
          <<: *downwards
          files: ["**/internal/web/**", "!$test"]
          allow:
            - github.com/godwit-mq/godwit/internal/audit
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/admin
            - github.com/godwit-mq/godwit/internal/panics
            - github.com/godwit-mq/godwit/internal/web
            - github.com/godwit-mq/godwit/internal/histogram
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/godwit-mq/godwit/internal/config, desc: only the commands know the XML}
            - {pkg: github.com/godwit-mq/godwit/internal/cli, desc: imports point downwards only}
        config:
          list-mode: lax
          files: ["**/internal/config/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit/internal/cli, desc: imports point downwards only}]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
