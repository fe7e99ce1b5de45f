"""The Faust worker: its agents, its partitions, their recovery, and what it reports."""
