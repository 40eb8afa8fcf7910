FROM debian:bookworm-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        dovecot-imapd dovecot-lmtpd dovecot-sieve \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 5000 --create-home --home-dir /srv/mail vmail
COPY deploy/compose/dovecot.conf config/dovecot/junk.sieve /etc/dovecot/
CMD ["sh", "-c", "sievec /etc/dovecot/junk.sieve && exec dovecot -F"]
