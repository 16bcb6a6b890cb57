"""What happened: short sounds such as a bark or an alarm, beside the scene."""
