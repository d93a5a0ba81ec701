"""The presets. A config file of your own can start from any of them."""
