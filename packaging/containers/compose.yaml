# Two servers on one SQL ledger. Either server can issue IDs of any generator, and neither needs a volume.
#   LEDGER_PASSWORD=your-own docker compose -f packaging/containers/compose.yaml up
name: idgen

x-server: &server
  build: {context: ../.., dockerfile: packaging/containers/Dockerfile}
  command:
    - redis-server
    - --save
    - ""
    - --idgen.ledger-url
    - postgres://idgen@ledger/idgen
    - --idgen.ledger-password-file
    - /run/secrets/ledger-password
  secrets: [ledger-password]
  depends_on: [ledger]
  restart: unless-stopped

services:
  # The two servers have no password, so only this machine may reach them.
  first:
    <<: *server
    ports: ["127.0.0.1:6380:6379"]
  second:
    <<: *server
    ports: ["127.0.0.1:6381:6379"]
  ledger:
    image: postgres:17
    environment:
      POSTGRES_USER: idgen
      POSTGRES_PASSWORD_FILE: /run/secrets/ledger-password
    secrets: [ledger-password]
    volumes: [ledger:/var/lib/postgresql/data]
    restart: unless-stopped

volumes:
  ledger:

secrets:
  ledger-password:
    environment: LEDGER_PASSWORD
