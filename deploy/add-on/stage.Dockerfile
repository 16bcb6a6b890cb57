
# The add-on is the image above, with a start script that talks to the Supervisor.
FROM edged
ARG BUILD_VERSION
ARG BUILD_ARCH
LABEL io.hass.version=$BUILD_VERSION io.hass.type=app io.hass.arch=$BUILD_ARCH
# Only root can read the add-on's options. The script becomes the user edged before the daemon starts.
USER root
RUN printf 'pcm.!default pulse\nctl.!default pulse\n' >/etc/asound.conf
COPY start.py /usr/local/bin/start.py
ENV HOME=/data/edged EDGED_STATE_DIR=/data/edged
ENTRYPOINT ["python", "/usr/local/bin/start.py"]
CMD []
