"""The pretrained network behind the `audioset` plugin: EfficientAT's `mn04_as`."""
