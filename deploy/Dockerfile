# Build from the top of the repository: docker build -f deploy/Dockerfile .
FROM python:3.12-slim AS build
COPY pyproject.toml README.md /source/
COPY bayesmilter /source/bayesmilter
RUN python -m venv /opt/bayesmilter \
    && /opt/bayesmilter/bin/pip install --no-cache-dir '/source[postgresql,mariadb]'

FROM python:3.12-slim
COPY --from=build /opt/bayesmilter /opt/bayesmilter
RUN useradd --uid 10025 --create-home --home-dir /var/lib/bayesmilter bayesmilter
ENV PATH=/opt/bayesmilter/bin:$PATH XDG_DATA_HOME=/var/lib
USER 10025
VOLUME /var/lib/bayesmilter
ENTRYPOINT ["bayesmilter"]
CMD ["serve"]
