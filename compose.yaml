# A server, a worker and PostgreSQL. See docs/reference/deployment.md.
x-judgeops: &judgeops
  build:
    context: .
    dockerfile: Containerfile
  environment:
    JUDGEOPS_DATABASE_URL: postgresql://judgeops@database/judgeops
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put POSTGRES_PASSWORD in a file called .env}
  env_file: .env
  volumes:
    - home:/data
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *judgeops
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *judgeops
    command: [worker]
    healthcheck:
      disable: true

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: judgeops
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, judgeops]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  home:
  database:
