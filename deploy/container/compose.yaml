# In a clone:  docker compose -f deploy/container/compose.yaml up -d
# Both ports are open to this machine alone. docs/containers.md says how to open them further.
name: edged

services:
  edged:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    image: edged
    restart: unless-stopped
    init: true
    depends_on: [mosquitto]
    environment:
      EDGED_MQTT__URL: mqtt://mosquitto
      EDGED_WEB__HOST: 0.0.0.0
      TZ: ${TZ:-UTC}
    devices: ["/dev/snd:/dev/snd"]
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["state:/var/lib/edged"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      core: 0 # a core dump would hold audio

  mosquitto:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data

volumes:
  state:
  broker:
