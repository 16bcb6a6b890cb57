"""A station's messages on an MQTT broker, and the commands that come back."""
