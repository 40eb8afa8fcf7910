FROM debian:bookworm-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        postfix ca-certificates busybox \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/compose/main.cf deploy/compose/master.cf deploy/compose/make-maps /etc/postfix/
COPY deploy/compose/start-postfix /usr/local/sbin/
CMD ["start-postfix"]
