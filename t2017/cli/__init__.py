"""The commands. Each imports its library late, so that `--help` does not wait for JAX."""
