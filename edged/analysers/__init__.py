"""Audio in, findings out, with no I/O and no clock. The daemon and `classify` share them."""
