FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -pgo=packaging/cpu.pgo -o /image/usr/bin/godwit \
      -ldflags "-s -w -X github.com/godwit-mq/godwit/internal/server.version=$VERSION" ./cmd/godwit \
 && install -D -m 0644 packaging/activemq.xml /image/etc/godwit/activemq.xml \
 && install -D -m 0644 LICENSE /image/usr/share/doc/godwit/copyright \
 && install -D -m 0644 SECURITY.md /image/usr/share/doc/godwit/SECURITY.md \
 && install -D -m 0644 -t /image/usr/share/godwit/monitoring packaging/alerts.yml packaging/grafana.json \
 && install -D -m 0644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d /state/godwit

FROM scratch
COPY --from=build /image /
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build --chown=65532:65532 /state /var/lib
USER 65532:65532
WORKDIR /var/lib/godwit
VOLUME /var/lib/godwit
# A published port does not reach the container's loopback.
ENV GODWIT_BIND=0.0.0.0
# As in Apache's image, ACTIVEMQ_CONNECTION_USER and ACTIVEMQ_CONNECTION_PASSWORD turn logins on.
EXPOSE 61616 5672 61613 1883 61614 8161
ENTRYPOINT ["/usr/bin/godwit"]
CMD ["serve", "--config", "/etc/godwit/activemq.xml", "--data", "/var/lib/godwit", "--http", "0.0.0.0:8161"]
