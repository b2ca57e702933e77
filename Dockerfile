FROM golang:1.27.3-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build make build VERSION="$VERSION"

# librdkafka is linked in, and needs only glibc and the roots of trust.
FROM debian:12.11-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /src/NOTICE /usr/share/doc/lockstep/
COPY --from=build /src/bin/lockstep /usr/local/bin/
# Mount the configuration at /etc/lockstep/lockstep.yaml.
WORKDIR /etc/lockstep
USER 65532:65532
# The default of http.listen: a published port does not reach a container's loopback.
ENV LOCKSTEP_HTTP_LISTEN=:9464
EXPOSE 9464
ENTRYPOINT ["lockstep"]
CMD ["run"]
