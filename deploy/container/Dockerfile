# Build in the root of a clone:  docker build -f deploy/container/Dockerfile -t edged .
ARG BASE=debian:bookworm-slim

FROM $BASE AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates libasound2-plugins libportaudio2 python3 tzdata \
    && rm -rf /var/lib/apt/lists/*

FROM system AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        gcc libc6-dev portaudio19-dev python3-dev python3-venv
COPY pyproject.toml README.md LICENSE /source/
COPY edged /source/edged
COPY plugins /source/plugins
COPY models /source/models
RUN python3 -m venv /opt/edged && /opt/edged/bin/pip install --no-cache-dir "/source[mic,train]"

FROM system AS edged
COPY --from=build /opt/edged /opt/edged
COPY deploy/container/start /usr/local/bin/edged-start
RUN useradd --system --uid 990 --user-group --groups audio --home-dir /var/lib/edged edged \
    && install -d -o edged -g edged -m 700 /var/lib/edged
# The backbone goes under HOME, and so into the volume.
ENV PATH=/opt/edged/bin:$PATH HOME=/var/lib/edged EDGED_STATE_DIR=/var/lib/edged \
    XDG_CONFIG_HOME=/etc
USER 990
VOLUME /var/lib/edged
EXPOSE 8765
HEALTHCHECK --interval=60s --timeout=40s --start-period=60s CMD ["edged", "status"]
ENTRYPOINT ["edged-start"]
CMD ["run"]
