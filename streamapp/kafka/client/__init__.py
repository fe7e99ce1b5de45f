"""Plain Kafka clients: settings, topics, permissions, reading and producing."""
