# From the repository's root:
#   docker build -f docker/Dockerfile -t skep .
# or, with skep and skepline already built and copied into docker/bin/:
#   docker build -f docker/Dockerfile --target prebuilt -t skep .
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${RUNTIME_IMAGE} AS runtime
RUN useradd --uid 10000 --user-group --create-home skep && install -d -o skep -g skep /data /local
USER 10000:10000
# /local is what LOAD DATA LOCAL may reach.
WORKDIR /local
VOLUME /data
EXPOSE 10000 10001 10002 10003
# The server does not start until SKEP_AUTH or --auth says who may log in.
# With passwords or TLS, give SKEP_HEALTH_URL the options that they need.
ENV USER=skep HOME=/home/skep SKEP_DATA_DIR=/data SKEP_BIND=0.0.0.0 \
    SKEP_HEALTH_URL=jdbc:hive2://127.0.0.1:10000/default
HEALTHCHECK --interval=3s --timeout=5s --retries=10 CMD skepline -u "$SKEP_HEALTH_URL" --silent -e "SELECT 1" || exit 1
ENTRYPOINT ["skep"]
CMD ["serve"]

FROM runtime AS prebuilt
COPY docker/bin/skep docker/bin/skepline /usr/local/bin/

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --workspace --locked

FROM runtime AS from-source
COPY --from=build /source/target/release/skep /source/target/release/skepline /usr/local/bin/
