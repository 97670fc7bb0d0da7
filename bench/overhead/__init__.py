"""The benchmark behind bench/run and bench/report; docs/overhead.md explains the method."""
