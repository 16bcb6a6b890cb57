name: edged
version: "0.2.0"
slug: edged
description: Tells what a microphone hears, as scenes, sounds and noise levels. No audio is stored or sent.
arch: [aarch64, amd64]
audio: true
services: ["mqtt:want"]
ingress: true
panel_icon: mdi:ear-hearing
map:
  - type: addon_config
backup: cold
timeout: 30
options:
  download_backbone: false
  remote_control: false
schema:
  download_backbone: bool
  remote_control: bool
  name: str?
  source: password?
