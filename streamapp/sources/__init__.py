"""Where readings come from: files, public feeds and the simulator."""
