"""Everything that speaks to Kafka: the Faust worker, its journal, topics and clients."""
