"""Built-in feature plugins. They see only `edged.plugin` and `edged.dsp`."""
