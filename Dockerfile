FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --package outlay && install -s target/release/outlay /outlay

FROM debian:bookworm-slim
# The roots are for webhooks, paid APIs and stores with TLS.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 700 /data
COPY --from=build /outlay /usr/local/bin/outlay
COPY LICENSE /usr/share/doc/outlay/LICENSE
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV OUTLAY_DATA=/data
EXPOSE 7420
ENTRYPOINT ["outlay"]
CMD ["--help"]
