# A whole mail site: Postfix, with bayesmilter as its milter, Dovecot and PostgreSQL.
#   deploy/compose/make-secrets you@example.org
#   docker compose up --build
# Ports are published on loopback. Set MAIL_ADDRESS=0.0.0.0 to open SMTP and IMAP to others.
name: bayesmilter

services:
  bayesmilter:
    build: {context: ., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 45s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["./deploy/compose/bayesmilter.toml:/etc/bayesmilter/bayesmilter.toml:ro"]
    secrets: [database_password, master_password, addresses, tls_certificate, console_hash]
    ports: ["127.0.0.1:10081:10081"]
    depends_on:
      db: {condition: service_healthy}
      dovecot: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:10081/healthz')"]
      interval: 10s
      start_period: 30s

  postfix:
    build: {context: ., dockerfile: deploy/compose/postfix.Dockerfile}
    restart: unless-stopped
    volumes: ["queue:/var/spool/postfix"]
    secrets: [addresses, tls_certificate, tls_key]
    ports: ["${MAIL_ADDRESS:-127.0.0.1}:${SMTP_PORT:-2525}:25"]
    depends_on:
      bayesmilter: {condition: service_healthy}
    healthcheck: {test: [CMD, postfix, status], interval: 30s, start_period: 30s}

  dovecot:
    build: {context: ., dockerfile: deploy/compose/dovecot.Dockerfile}
    restart: unless-stopped
    volumes: ["mail:/srv/mail"]
    secrets: [users, masters, tls_certificate, tls_key]
    ports: ["${MAIL_ADDRESS:-127.0.0.1}:${IMAP_PORT:-9993}:993"]
    healthcheck: {test: [CMD, doveadm, service, status, imap-login], interval: 10s}

  db:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: bayesmilter
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    volumes: ["database:/var/lib/postgresql/data"]
    secrets: [database_password]
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, bayesmilter], interval: 5s}

volumes: {queue: {}, mail: {}, database: {}}

secrets:
  addresses: {file: secrets/addresses}
  console_hash: {file: secrets/console_hash}
  database_password: {file: secrets/database_password}
  master_password: {file: secrets/master_password}
  masters: {file: secrets/masters}
  tls_certificate: {file: secrets/tls_certificate}
  tls_key: {file: secrets/tls_key}
  users: {file: secrets/users}
