"""Where messages go: MQTT, the page, the control socket and the terminal."""
