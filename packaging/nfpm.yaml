# The deb and the rpm. packaging/build sets the variables.
name: godwit
arch: ${ARCHITECTURE}
version: ${VERSION}
section: net
maintainer: The Godwit authors
homepage: https://github.com/godwit-mq/godwit
license: Apache-2.0
description: |-
  Message broker that takes the place of Apache ActiveMQ Classic
  It serves OpenWire, AMQP, STOMP and MQTT, and reads activemq.xml.

# /var/lib/godwit is not listed, so that no package manager ever removes it.
contents:
  - {src: "${FOLDER}/godwit", dst: /usr/bin/godwit, expand: true, file_info: {mode: 0755}}
  - {src: packaging/godwit.service, dst: /usr/lib/systemd/system/godwit.service, file_info: {mode: 0644}}
  - {dst: /etc/godwit, type: dir, file_info: {group: godwit, mode: 0750}}
  - {src: packaging/activemq.xml, dst: /etc/godwit/activemq.xml, type: config|noreplace, file_info: {group: godwit, mode: 0640}}
  - {src: packaging/environment, dst: /etc/godwit/environment, type: config|noreplace, file_info: {mode: 0600}}
  - {src: "${FOLDER}/completions/godwit.bash", dst: /usr/share/bash-completion/completions/godwit, expand: true}
  - {src: "${FOLDER}/completions/godwit.fish", dst: /usr/share/fish/vendor_completions.d/godwit.fish, expand: true}
  - {src: "${FOLDER}/completions/godwit.zsh", dst: /usr/share/zsh/vendor-completions/_godwit, expand: true, packager: deb}
  - {src: "${FOLDER}/completions/godwit.zsh", dst: /usr/share/zsh/site-functions/_godwit, expand: true, packager: rpm}
  - {src: "${FOLDER}/monitoring", dst: /usr/share/godwit/monitoring, type: tree, expand: true}
  - {src: "${FOLDER}/SECURITY.md", dst: /usr/share/doc/godwit/SECURITY.md, expand: true}
  - {src: "${FOLDER}/docs", dst: /usr/share/doc/godwit, type: tree, expand: true}
  - {src: "${FOLDER}/LICENSE", dst: /usr/share/doc/godwit/copyright, expand: true}
  - {src: "${FOLDER}/THIRD-PARTY-NOTICES", dst: /usr/share/doc/godwit/THIRD-PARTY-NOTICES, expand: true}

scripts:
  preinstall: packaging/scripts/preinstall
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
  postremove: packaging/scripts/postremove

# What preinstall needs.
deb:
  predepends: [passwd]
overrides:
  rpm:
    depends: [/usr/sbin/useradd]
