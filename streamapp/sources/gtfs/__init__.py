"""GTFS-Realtime as bus readings and incidents, and GTFS as their timetable."""
