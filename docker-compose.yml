# Set FOLDIN_ADMIN_KEY and POSTGRES_PASSWORD in the environment or in .env; see docs/deployment.md.
name: foldin

x-foldin: &foldin
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s

x-settings: &settings
  FOLDIN_ADMIN_KEY: ${FOLDIN_ADMIN_KEY:?choose a long random admin key}
  FOLDIN_DATABASE_URL: postgresql://foldin@postgres/foldin
  # Beside the URL, where any character is allowed.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
  # A proxy on the host arrives from Docker's gateway. The port is open to this machine alone.
  FOLDIN_TRUSTED_PROXIES: ${FOLDIN_TRUSTED_PROXIES:-127.0.0.1,::1,172.16.0.0/12,192.168.0.0/16}
  FOLDIN_LOG_FORMAT: ${FOLDIN_LOG_FORMAT:-json}
  FOLDIN_RATING_SCALE:
  FOLDIN_EVENT_WEIGHTS:
  FOLDIN_RETRAIN_INTERVAL:
  FOLDIN_KEEP_MODELS:
  FOLDIN_DASK_SCHEDULER:
  FOLDIN_THREADS:
  FOLDIN_CORS_ORIGINS:
  FOLDIN_PUBLIC_METADATA:
  FOLDIN_TOKEN_RATE_LIMIT:
  FOLDIN_PUBLIC_RATE_LIMIT:
  FOLDIN_CLIENT_TIMEOUT:
  FOLDIN_KEEP_ALIVE:
  FOLDIN_MAX_BODY_BYTES:
  FOLDIN_MAX_UPLOAD_BYTES:
  FOLDIN_MAX_FILE_BYTES:
  FOLDIN_MAX_QUEUED_ROWS:
  FOLDIN_ACCESS_LOG:

services:
  foldin: &server
    <<: *foldin
    environment: *settings
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["cache:/data"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: foldin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "foldin"]
      interval: 2s
      retries: 30

  # A second replica and a Dask cluster:
  #   FOLDIN_DASK_SCHEDULER=tcp://dask-scheduler:8786 docker compose --profile cluster up
  replica:
    <<: *server
    profiles: [cluster]
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["replica-cache:/data"]

  dask-scheduler:
    <<: *foldin
    profiles: [cluster]
    entrypoint: ["dask", "scheduler", "--no-dashboard"]
    healthcheck: {disable: true}

  dask-worker:
    <<: *foldin
    profiles: [cluster]
    entrypoint: ["dask", "worker", "tcp://dask-scheduler:8786", "--no-dashboard"]
    healthcheck: {disable: true}
    deploy: {replicas: 2}
    depends_on: [dask-scheduler]

volumes:
  postgres:
  cache:
  replica-cache:
