FROM debian:bookworm-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends postfix ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/compose/main.cf deploy/compose/master.cf deploy/compose/make-maps /etc/postfix/
CMD ["sh", "-c", "/etc/postfix/make-maps && exec postfix start-fg"]
