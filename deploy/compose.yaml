# PostgreSQL with tracer beside it, at http://127.0.0.1:9477/. First:
#   make image && docker load -i build/tracer-image.tar
#   export POSTGRES_PASSWORD=$(openssl rand -hex 32) TRACER_TOKEN=$(openssl rand -hex 32)
services:
  database:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
  tracer:
    image: localhost/tracer:0.2.0
    command: [agent, --config, /etc/tracer/agent.json, --listen, "0.0.0.0:9477",
              --token-file, /run/secrets/token]
    pid: service:database
    # It ends with the database's PID namespace.
    restart: unless-stopped
    cap_drop: [ALL]
    cap_add: [BPF, PERFMON, SYS_PTRACE, IPC_LOCK]  # the log says if this host needs SYS_ADMIN
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:9477:9477"]
    volumes: ["./postgresql.json:/etc/tracer/agent.json:ro"]
    secrets: [token]
secrets:
  token:
    environment: TRACER_TOKEN
