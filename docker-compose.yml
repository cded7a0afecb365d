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
  FOLDIN_RATING_SCALE:
  FOLDIN_EVENT_WEIGHTS:
  FOLDIN_RETRAIN_INTERVAL:
  FOLDIN_CORS_ORIGINS:
  FOLDIN_TRUSTED_PROXIES:
  FOLDIN_DASK_SCHEDULER:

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
