configuration:
  download_backbone:
    name: Download the backbone (recommended)
    description: >-
      Fetches a pretrained network of 4 MB from its authors, once. Sounds such as a dog or an alarm
      need it, and scenes are much better with it.
  remote_control:
    name: Teach through MQTT
    description: >-
      Adds teaching buttons to the device. Whoever may publish to your broker can then teach it.
      The edged page in the sidebar works without this.
  name:
    name: Device name
    description: The name in Home Assistant and in MQTT topics, such as kitchen.
  source:
    name: Source
    description: >-
      A camera's rtsp:// address. Leave it empty to use the microphone that is chosen under Audio.
