# A server and two workers, for this machine alone:
#   docker compose -f docker/compose.yaml up --wait
# The same with the warehouse on an S3 server:
#   docker compose -f docker/compose.yaml --env-file docker/s3.env up --wait

x-stores: &stores
  SKEP_DEFAULT_FS: ${WAREHOUSE_FS:-}
  SKEP_S3_ENDPOINT: ${WAREHOUSE_ENDPOINT:-}
  AWS_ACCESS_KEY_ID: ${WAREHOUSE_KEY_ID:-}
  AWS_SECRET_ACCESS_KEY: ${WAREHOUSE_KEY:-}

x-skep: &skep
  image: ${SKEP_IMAGE:-skep}
  # It is built here. One of this name in a registry would be a stranger's.
  pull_policy: never
  volumes:
    - ${SKEP_VOLUME:-data}:/data
    - ${SKEP_LOCAL:-./local}:/local

services:
  skep:
    <<: *skep
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: ${SKEP_TARGET:-from-source}
      args:
        BUILD_IMAGE: ${BUILD_IMAGE:-rust:1.95-bookworm}
        RUNTIME_IMAGE: ${RUNTIME_IMAGE:-debian:bookworm-slim}
    environment:
      <<: *stores
      # Any name may log in, which is safe only while the ports stay on 127.0.0.1.
      SKEP_AUTH: none
      SKEP_CLUSTER: "true"
      # The name by which other containers reach WebHDFS and the metrics.
      SKEP_WEB_HOST: skep
    ports:
      - 127.0.0.1:${SKEP_PORT:-10000}:10000
      - 127.0.0.1:${SKEP_HTTP_PORT:-10001}:10001
      - 127.0.0.1:${SKEP_WEB_PORT:-10002}:10002
    depends_on:
      s3:
        condition: service_healthy
        required: false
    # Longer than --drain-seconds.
    stop_grace_period: 40s

  worker:
    <<: *skep
    command: [worker, --server, "skep:10003"]
    environment: *stores
    deploy:
      replicas: 2
    depends_on: [skep]
    healthcheck:
      # Healthy once the server lists it.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/skep/10002 && printf 'GET /api/queries HTTP/1.0\r\nHost: skep\r\n\r\n' >&3
          && grep -qF "\"name\":\"$$(hostname -i):" <&3

  s3:
    profiles: [s3]
    image: ${S3_IMAGE:-chrislusf/seaweedfs:4.18}
    entrypoint: [weed]
    command: [server, -s3, -dir=/data, -ip=s3, -master.volumeSizeLimitMB=1024, -volume.max=0, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: ${WAREHOUSE_KEY_ID:-}
      AWS_SECRET_ACCESS_KEY: ${WAREHOUSE_KEY:-}
    volumes:
      - s3-objects:/data
    healthcheck:
      # Healthy once the bucket is there and S3 answers.
      test:
        - CMD-SHELL
        - >-
          printf 's3.bucket.create -name warehouse\ns3.bucket.list\n' | weed shell -master=s3:9333 | grep -q 'warehouse.*size'
          && wget -q -O /dev/null http://s3:8333/status
      interval: 3s
      timeout: 20s
      retries: 20

volumes:
  data:
  # The metastore of the warehouse on S3, apart from the other's.
  s3-data:
  s3-objects:
