# The five services with PostgreSQL and Redis, on one machine. See docs/installing.md.
name: outlay

x-environment: &environment
  OUTLAY_ROOT_KEY: ${OUTLAY_ROOT_KEY:?put 64 hex digits in deploy/.env}
  OUTLAY_MONITOR_LISTEN: 0.0.0.0:9090

x-service: &service
  image: outlay:local
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Draining takes up to 10 s.
  stop_grace_period: 15s
  healthcheck:
    # The image has no HTTP client.
    test:
      - CMD
      - bash
      - -c
      - >-
        exec 3<>/dev/tcp/127.0.0.1/$${OUTLAY_MONITOR_LISTEN##*:} &&
        printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && read -r _ status _ <&3 && [ "$$status" = 200 ]
    interval: 3s
    timeout: 2s
    start_period: 30s

services:
  ledger:
    <<: *service
    # The others wait for this one, and use its image.
    build: ..
    command: [serve, ledger]
    environment:
      <<: *environment
      OUTLAY_LISTEN: 0.0.0.0:7423
      OUTLAY_DATABASE_URL: postgres://outlay:${POSTGRES_PASSWORD:?put one in deploy/.env}@postgres:5432/outlay?sslmode=disable
    networks: [default, postgres]
    depends_on:
      postgres: { condition: service_healthy }

  policy:
    <<: *service
    command: [serve, policy]
    environment:
      <<: *environment
      OUTLAY_LISTEN: 0.0.0.0:7421
      OUTLAY_LEDGER_URL: https://ledger:7423
      OUTLAY_REDIS_URL: redis://redis:6379?plaintext
      OUTLAY_PUBLIC_URL: &public-url ${OUTLAY_PUBLIC_URL:-http://localhost:7420}
    networks: [default, redis]
    depends_on:
      ledger: { condition: service_healthy }
      redis: { condition: service_healthy }

  approval:
    <<: *service
    command: [serve, approval]
    environment:
      <<: *environment
      OUTLAY_LISTEN: 0.0.0.0:7422
      OUTLAY_POLICY_URL: https://policy:7421
      OUTLAY_REDIS_URL: redis://redis:6379?plaintext
      OUTLAY_PUBLIC_URL: *public-url
    networks: [default, redis]
    depends_on:
      policy: { condition: service_healthy }

  notifier:
    <<: *service
    command: [serve, notifier]
    environment:
      <<: *environment
      OUTLAY_LISTEN: 0.0.0.0:7425
      OUTLAY_LEDGER_URL: https://ledger:7423
      OUTLAY_POLICY_URL: https://policy:7421
    depends_on:
      policy: { condition: service_healthy }

  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: *environment
      OUTLAY_LISTEN: 0.0.0.0:7420
      # Its port is published on loopback only.
      OUTLAY_ALLOW_PLAINTEXT: "true"
      OUTLAY_POLICY_URL: https://policy:7421
      OUTLAY_APPROVAL_URL: https://approval:7422
      OUTLAY_PUBLIC_URL: *public-url
    ports: ["127.0.0.1:7420:7420"]
    depends_on:
      approval: { condition: service_healthy }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: outlay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in deploy/.env}
    networks: [postgres]
    volumes: ["ledger:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that makes the database answers on the socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=outlay]
      interval: 3s
      start_period: 30s

  redis:
    image: redis:7
    restart: unless-stopped
    # Counters are loaded again from the ledger.
    command: [redis-server, --save, ""]
    networks: [redis]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 3s

networks:
  postgres: { internal: true }
  redis: { internal: true }

volumes:
  ledger:
