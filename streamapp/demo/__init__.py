"""A broker, a worker, a feed and the dashboard in one process."""
