from streamapp import LocalPipeline


def run_messages(domain, messages):
    """The records that the topics would carry."""
    pipeline = LocalPipeline(domain)
    for message in messages:
        yield from pipeline.feed(message.source, message.payload)
