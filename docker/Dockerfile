# The three images, as the targets front, cloudshell-session and exec.
# release/images builds them all.

# BUILD_IMAGE must contain Go and CA certificates. EXEC_BASE_IMAGE must be based on Debian.
ARG BUILD_IMAGE=golang:1.27
ARG SERVICE_BASE_IMAGE=scratch
ARG EXEC_BASE_IMAGE=debian:13-slim

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
COPY proto proto
COPY services services
ARG TARGETARCH
ARG VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /azshelter \
    -ldflags "-s -w -X github.com/azshelter/azshelter/internal/version.stamp=$VERSION" ./cmd/azshelter

FROM $SERVICE_BASE_IMAGE AS service
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /azshelter /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["azshelter"]

FROM service AS front
CMD ["serve", "front"]

FROM service AS cloudshell-session
CMD ["serve", "cloudshell-session"]

FROM $EXEC_BASE_IMAGE AS exec
# A caller can run one of these programs only if the caller's profile lists it.
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        azure-cli bzip2 ca-certificates curl file gawk git jq make patch procps python3 ripgrep tree unzip xz-utils zip zstd && \
    rm -rf /var/lib/apt/lists/* && \
    groupadd --gid 65532 azshelter && \
    useradd --uid 65532 --gid 65532 --no-log-init --create-home azshelter
COPY --from=build /azshelter /usr/local/bin/
ENV LANG=C.UTF-8 PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532
ENTRYPOINT ["azshelter"]
CMD ["serve", "exec"]
