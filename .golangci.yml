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
          list-mode: lax
          files: ["**/internal/{destination,indexed,info,message,selector,security,usage,xmltree}/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
        transport:
          list-mode: lax
          files: ["**/internal/transport/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/transport
        stores:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/store
        engine:
          list-mode: lax
          files: ["**/internal/{queue,route,schedule}/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/indexed
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/store$
            - github.com/godwit-mq/godwit/internal/usage
        broker:
          list-mode: lax
          files: ["**/internal/broker/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/store$
        codecs:
          list-mode: lax
          files: ["**/internal/protocol/*/wire/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/xmltree
        openwire:
          list-mode: lax
          files: ["**/internal/protocol/openwire/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/xmltree
            - github.com/godwit-mq/godwit/internal/protocol/openwire
        stomp:
          list-mode: lax
          files: ["**/internal/protocol/stomp/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/protocol/stomp
        amqp:
          list-mode: lax
          files: ["**/internal/protocol/amqp/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/protocol/amqp
        mqtt:
          list-mode: lax
          files: ["**/internal/protocol/mqtt/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/protocol/mqtt
        rest:
          list-mode: lax
          files: ["**/internal/protocol/rest/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/protocol/rest
        xmpp:
          list-mode: lax
          files: ["**/internal/protocol/xmpp/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/xmltree
            - github.com/godwit-mq/godwit/internal/protocol/xmpp
        wsn:
          list-mode: lax
          files: ["**/internal/protocol/wsn/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/xmltree
            - github.com/godwit-mq/godwit/internal/protocol/wsn
        network:
          list-mode: lax
          files: ["**/internal/network/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/transport
            - github.com/godwit-mq/godwit/internal/protocol/openwire
            - github.com/godwit-mq/godwit/internal/network
        admin:
          list-mode: lax
          files: ["**/internal/admin/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/selector
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/usage
            - github.com/godwit-mq/godwit/internal/network$
            - github.com/godwit-mq/godwit/internal/broker
            - github.com/godwit-mq/godwit/internal/queue
            - github.com/godwit-mq/godwit/internal/route
            - github.com/godwit-mq/godwit/internal/schedule
            - github.com/godwit-mq/godwit/internal/store$
        web:
          list-mode: lax
          files: ["**/internal/web/**", "!$test"]
          deny: [{pkg: github.com/godwit-mq/godwit, desc: imports point downwards only}]
          allow:
            - github.com/godwit-mq/godwit/internal/destination
            - github.com/godwit-mq/godwit/internal/info
            - github.com/godwit-mq/godwit/internal/message
            - github.com/godwit-mq/godwit/internal/security
            - github.com/godwit-mq/godwit/internal/admin
            - github.com/godwit-mq/godwit/internal/web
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
