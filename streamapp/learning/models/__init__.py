"""The models that forecast: the built-in network, the local regression, and plug-ins."""
