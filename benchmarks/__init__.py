"""Each peer beside t2017, in one run. docs/speed.md has the commands and the figures."""
